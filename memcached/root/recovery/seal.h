/* The seal: 48 bits in the padding of an item's header, which say that this item, at this place, is
 * the current value of its key. It is the XOR of three keyed checksums, so that an edit or a move
 * replaces its own part, reads no value, and does not vouch for damage that was already there:
 *
 *   body    the key, the client's flags and the value
 *   header  the lengths, the lifetime, the CAS id, and the flags that say how to read the item
 *   place   the offset in the arena, so that no copy and no imitation inside a value is an item
 *
 * The hooks that keep seals are in recovery.h. In each call here, `shift` is what must be added to
 * a pointer in the arena, which an earlier image had mapped elsewhere. */
#ifndef SEAL_H
#define SEAL_H

#include "memcached.h"

void seal_start(uint64_t secret);

/* Whether the lengths fit a slot of `room` bytes and, for a chunked item, the chain is of chunks
 * that name `owner` as their head and hold the whole value. The others may read only such items. */
bool seal_item_is_sound(item *it, size_t room, intptr_t shift, const item *owner);

bool seal_is_present(const item *it);
bool seal_holds(item *it, intptr_t shift);
bool seals_are_twins(const item *one, const item *other);
void seal_loaded(item *it, intptr_t shift);

static inline item_chunk *next_chunk(const item_chunk *chunk, intptr_t shift) {
    return chunk->next != NULL ? (item_chunk *)((uintptr_t)chunk->next + shift) : NULL;
}

static inline bool first_chunk_fits(item *it, size_t room) {
    return ITEM_schunk(it) + offsetof(item_chunk, data) <= (char *)it + room;
}

#endif
