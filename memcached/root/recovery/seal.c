#include "root/recovery/seal.h"

#include <assert.h>
#include <stdatomic.h>

#include "root/recovery/arena.h"
#include "root/recovery/digest.h"
#include "root/recovery/state.h"
#include "root/recovery/threads.h"

#define SEAL_OFFSET (offsetof(item, nkey) + 1)
#define SEAL_SIZE 6
#define SEAL_MASK ((UINT64_C(1) << 8 * SEAL_SIZE) - 1)
static_assert(SEAL_OFFSET == 42 && offsetof(item, data) == SEAL_OFFSET + SEAL_SIZE,
              "upstream's item has changed: find the seal a place, and raise HANDOVER_FORMAT");
static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "a seal is the low bytes of a number");

/* Reads set the others, some without the item's lock. */
#define SEALED_FLAGS                                                                               \
    (ITEM_CAS | ITEM_CHUNKED | ITEM_HDR | ITEM_CFLAGS | ITEM_STALE | ITEM_KEY_BINARY)

/* Only a chain's last two chunks hold less, since slab_chunk_max is at least 1 KiB. */
#define LEAST_IN_A_CHUNK 512

static uint64_t secret; /* 0 if recovery is off */
__thread item *seal_open_item;
static __thread const item *moving;

void seal_start(uint64_t key) {
    secret = key;
}

struct __attribute__((packed, may_alias)) seal {
    uint64_t bits : 8 * SEAL_SIZE;
};

static uint64_t seal_of(const item *it) {
    return ((const struct seal *)((const char *)it + SEAL_OFFSET))->bits;
}

/* The image may end at any instruction, so the compiler must not move a store across this one. */
static void put_seal(item *it, uint64_t seal) {
    atomic_signal_fence(memory_order_seq_cst);
    ((struct seal *)((char *)it + SEAL_OFFSET))->bits = seal;
    atomic_signal_fence(memory_order_seq_cst);
}

static inline uint64_t body_part(item *it, uint64_t key, intptr_t shift) {
    size_t size = (size_t)(ITEM_data(it) - ITEM_key(it));
    if (likely(!(it->it_flags & ITEM_CHUNKED)))
        return digest(ITEM_key(it), size + (size_t)it->nbytes, key);
    uint64_t sum = digest(ITEM_key(it), size, key);
    for (const item_chunk *chunk = (item_chunk *)ITEM_schunk(it);
         (chunk = next_chunk(chunk, shift)) != NULL;)
        sum = digest(chunk->data, (size_t)chunk->used, sum);
    return sum;
}

static inline uint64_t header_part(const item *it) {
    const uint64_t fields[] = {ITEM_get_cas(it), (uint64_t)it->exptime << 32 | (uint32_t)it->nbytes,
                               (uint64_t)it->nkey << 16 | (it->it_flags & SEALED_FLAGS)};
    return digest(fields, sizeof(fields), secret);
}

static uint64_t place_part(const item *it) {
    uint64_t offset = (uintptr_t)it - (uintptr_t)arena.base;
    return digest(&offset, sizeof(offset), secret);
}

void seal_close_item(void) {
    item *it = seal_open_item;
    seal_open_item = NULL;
    put_seal(it, seal_of(it) ^ header_part(it));
}

/* The value of an item on extstore is not here, and extstore starts empty. */
void seal_make(item *it) {
    if (unlikely(it == moving)) {
        moving = NULL;
    } else if (secret != 0 && !(it->it_flags & ITEM_HDR)) {
        pulse_beat(); /* one event can store gigabytes */
        seal_close();
        put_seal(it, body_part(it, state_seal_key(it->time), 0) ^ place_part(it));
        seal_open_item = it;
    }
}

void seal_edit(item *it) {
    if (secret == 0 || it == seal_open_item ||
        (it->it_flags & (ITEM_LINKED | ITEM_HDR)) != ITEM_LINKED)
        return;
    seal_close();
    put_seal(it, seal_of(it) ^ header_part(it));
    seal_open_item = it;
}

void seal_break(item *it) {
    if (it == seal_open_item)
        seal_open_item = NULL;
    put_seal(it, 0);
}

/* No client is writing this key, so the copy is sealed before the original is given up. */
void seal_move(item *from, item *copy) {
    moving = copy;
    put_seal(copy, seal_of(from) ^ place_part(from) ^ place_part(copy));
}

static bool chain_is_sound(item *it, intptr_t shift, const item *owner) {
    const item_chunk *chunk = (item_chunk *)ITEM_schunk(it);
    int left = it->nbytes;
    if (chunk->used != 0)
        return false;
    for (int links = left / LEAST_IN_A_CHUNK + 2; (chunk = next_chunk(chunk, shift)) != NULL;) {
        int class_id;
        size_t room = arena_slot_size(chunk, &class_id);
        if (links-- == 0 || room == 0 || chunk->it_flags != ITEM_CHUNK || chunk->head != owner ||
            (size_t)(unsigned)chunk->used + sizeof(item_chunk) > room || chunk->used > left)
            return false;
        left -= chunk->used;
    }
    return left == 0;
}

bool seal_item_is_sound(item *it, size_t room, intptr_t shift, const item *owner) {
    if (it->nkey > KEY_MAX_LENGTH || it->nbytes < 2 || (it->it_flags & ITEM_HDR))
        return false;
    if (likely(!(it->it_flags & ITEM_CHUNKED)))
        return ITEM_ntotal(it) <= room;
    return first_chunk_fits(it, room) && chain_is_sound(it, shift, owner);
}

bool seal_is_present(const item *it) {
    return seal_of(it) != 0;
}

static uint64_t whole_seal(item *it, uint64_t key, intptr_t shift) {
    return (body_part(it, key, shift) ^ header_part(it) ^ place_part(it)) & SEAL_MASK;
}

bool seal_holds(item *it, intptr_t shift) {
    return seal_of(it) == whole_seal(it, state_live_key(current_time), shift);
}

bool seals_are_twins(const item *one, const item *other) {
    return ((seal_of(one) ^ place_part(one) ^ seal_of(other) ^ place_part(other)) & SEAL_MASK) == 0;
}

void seal_loaded(item *it, intptr_t shift) {
    put_seal(it, whole_seal(it, state_seal_key(it->time), shift));
}
