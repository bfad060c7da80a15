/* Takes the place of upstream's slabs.o, to reach the list of pages that it keeps private. */
#include <slabs.c> /* NOLINT(bugprone-suspicious-include) */

#include "audit.h"

static bool chunks_are_whole(item *it) {
    int size = 0;
    char end[2] = "";
    for (const item_chunk *chunk = (item_chunk *)ITEM_schunk(it); chunk; chunk = chunk->next) {
        if (chunk->head != it || chunk->used > chunk->size)
            return false;
        for (int i = chunk->used > 2 ? chunk->used - 2 : 0; i < chunk->used; i++) {
            end[0] = end[1];
            end[1] = chunk->data[i];
        }
        size += chunk->used;
    }
    return size == it->nbytes && memcmp(end, "\r\n", 2) == 0;
}

static bool is_whole(item *it, size_t room) {
    if (it->it_flags & ITEM_HDR)
        return true;
    if (it->it_flags & ITEM_CHUNKED)
        return chunks_are_whole(it);
    return it->nbytes >= 2 && ITEM_ntotal(it) <= room &&
           memcmp(ITEM_data(it) + it->nbytes - 2, "\r\n", 2) == 0;
}

static void audit_linked(struct audit *audit, item *it, size_t room) {
    uint32_t hv = hash(ITEM_key(it), it->nkey);
    void *lock = item_trylock(hv);
    if (lock == NULL) {
        audit->item_locks++;
        return;
    }
    audit->references += it->refcount != 1;
    audit->damaged_items += assoc_find(ITEM_key(it), it->nkey, hv) != it || !is_whole(it, room);
    item_trylock_unlock(lock);
}

static void audit_page(struct audit *audit, const slabclass_t *class, char *page) {
    for (size_t i = 0; i < class->perslab; i++) {
        item *it = (item *)(page + i * class->size);
        if (it->it_flags & ITEM_SLABBED)
            continue;
        if (it->it_flags & ITEM_CHUNK)
            audit->stray_chunks += !(((item_chunk *)it)->head->it_flags & ITEM_LINKED);
        else if (it->it_flags & ITEM_LINKED)
            audit_linked(audit, it, class->size);
        else
            audit->stray_chunks++;
    }
}

void audit_slabs(struct audit *audit) {
    pthread_mutex_lock(&slabs_lock);
    for (int id = POWER_SMALLEST; id <= power_largest; id++) {
        const slabclass_t *class = &slabclass[id];
        for (size_t i = 0; i < class->slabs; i++)
            audit_page(audit, class, class->slab_list[i]);
    }
    pthread_mutex_unlock(&slabs_lock);
}
