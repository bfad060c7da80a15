#include "root/recovery/restart_file.h"

#include <string.h>
#include <sys/stat.h>

#include "root/base/worker.h"
#include "root/recovery/arena.h"
#include "root/recovery/seal.h"
#include "root/recovery/upstream.h"

static intptr_t shift;
static bool has_its_size;

void restart_file_measure(void) {
    struct stat file;
    has_its_size =
        stat(settings.memory_file, &file) == 0 && file.st_size == (off_t)settings.maxbytes;
}

static item *here(const item *old) {
    return (item *)((uintptr_t)old + shift);
}

static bool is_in_file(const item_chunk *chunk) {
    return recovery_keeps(chunk) && recovery_keeps(&chunk->orig_clsid);
}

/* A chunked item's own class is that of its LRU list. A chunk has no bits for a list. */
static int class_claimed(item *slot) {
    if (slot->it_flags & ITEM_CHUNKED) {
        const item_chunk *first = (item_chunk *)ITEM_schunk(slot);
        return is_in_file(first) ? first->orig_clsid : POWER_LARGEST;
    }
    return slot->it_flags & ITEM_CHUNK ? slot->slabs_clsid : ITEM_clsid(slot);
}

/* The slab mover follows these links, also from a chunk that no item leads to. */
static bool chunk_is_sound(const item_chunk *chunk) {
    int class_id;
    const item_chunk *previous = (item_chunk *)here((item *)chunk->prev);
    return arena_slot_size(here(chunk->head), &class_id) != 0 && is_in_file(previous) &&
           next_chunk(previous, shift) == chunk;
}

static bool chain_leads_back(item *it) {
    if (!(it->it_flags & ITEM_CHUNKED))
        return true;
    const item_chunk *chunk = (item_chunk *)ITEM_schunk(it), *next;
    while ((next = next_chunk(chunk, shift)) != NULL && here((item *)next->prev) == (item *)chunk)
        chunk = next;
    return next == NULL;
}

/* Upstream unlinks by key, so of two items with one key it would free one and unlink the other. */
static bool key_is_new(item *it) {
    uint32_t hv = hash(ITEM_key(it), it->nkey);
    return assoc_find(ITEM_key(it), it->nkey, hv) == NULL && assoc_insert(it, hv);
}

static bool is_neighbour(const item *it, const item *old, bool is_next) {
    int class_id;
    const item *other = here(old);
    return old == NULL ||
           (arena_slot_size(other, &class_id) != 0 && (other->it_flags & ITEM_LINKED) &&
            other->slabs_clsid == it->slabs_clsid &&
            here(is_next ? other->prev : other->next) == it);
}

/* Upstream moves the links of whatever claims to be a chunk or to hold one, linked or not. */
static bool unlinked_is_sound(item *slot, size_t room) {
    if (slot->it_flags & ITEM_CHUNKED)
        return first_chunk_fits(slot, room) && !(slot->it_flags & ITEM_CHUNK);
    return !(slot->it_flags & ITEM_CHUNK) || chunk_is_sound((item_chunk *)slot);
}

static bool slot_is_sound(item *slot, int class_id) {
    if (class_claimed(slot) != class_id || ITEM_clsid(slot) > upstream_last_class() ||
        ITEM_clsid(slot) == SLAB_GLOBAL_PAGE_POOL)
        return false;
    if (!(slot->it_flags & ITEM_LINKED))
        return unlinked_is_sound(slot, slabs_size(class_id));
    return !(slot->it_flags & (ITEM_SLABBED | ITEM_CHUNK)) && slot->refcount > 0 &&
           seal_item_is_sound(slot, slabs_size(class_id), shift,
                              (const item *)((uintptr_t)slot - shift)) &&
           is_neighbour(slot, slot->next, true) && is_neighbour(slot, slot->prev, false) &&
           chain_leads_back(slot) && key_is_new(slot);
}

static bool accept_page(char *page, int class_id, bool has_seals, uint64_t *dropped) {
    size_t room = slabs_size(class_id);
    for (size_t offset = 0; offset + room <= (size_t)settings.slab_page_size; offset += room) {
        item *slot = (item *)(page + offset);
        if (!slot_is_sound(slot, class_id))
            return false;
        if (!(slot->it_flags & ITEM_LINKED))
            continue;
        if (!has_seals) {
            seal_loaded(slot, shift);
        } else if (!seal_holds(slot, shift)) {
            *dropped += !item_is_flushed(slot);
            seal_break(slot);
            slot->exptime = 1;
        }
    }
    return true;
}

bool restart_file_accept(uintptr_t old_base, bool has_seals, uint64_t *dropped) {
    if (!has_its_size)
        return false;
    shift = (intptr_t)((uintptr_t)arena.base - old_base);
    for (size_t page = 0; page < arena.pages; page++) {
        item *first = (item *)arena_page(page);
        int class_id = class_claimed(first);
        if (class_id > upstream_last_class() ||
            (class_id == SLAB_GLOBAL_PAGE_POOL && ITEM_clsid(first) != class_id))
            return false;
        arena_set_class(page, class_id);
    }
    bool sound = true;
    for (size_t page = 0; sound && page < arena.pages; page++) {
        int class_id = arena_class(page);
        if (class_id >= POWER_SMALLEST)
            sound = accept_page(arena_page(page), class_id, has_seals, dropped);
    }
    /* Upstream fills the hash table itself. */
    memset((void *)lookup_hint.buckets, 0, (lookup_hint.mask + 1) * sizeof(item *));
    return sound;
}

/* A server that starts clean wipes each page that it uses, and only the first header of the others.
 * Their seals would hold, for keys that it has since deleted or replaced. */
void restart_file_forget_cleared_pages(void) {
    static const char cleared[sizeof(item)];
    for (size_t page = 0; page < arena.pages; page++) {
        if (memcmp(arena_page(page), cleared, sizeof(cleared)) == 0)
            arena_set_class(page, SLAB_GLOBAL_PAGE_POOL);
    }
}
