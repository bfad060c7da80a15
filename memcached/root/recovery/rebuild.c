#include "root/recovery/rebuild.h"

#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "root/base/fail.h"
#include "root/base/worker.h"
#include "root/base/thread.h"
#include "root/recovery/arena.h"
#include "root/recovery/lru.h"
#include "root/recovery/seal.h"
#include "root/recovery/upstream.h"

#define MOST_THREADS 16
#define PAGES_WORTH_A_THREAD 16

/* Slots that one thread checks before it takes the lock to file them, still in its cache. */
#define BATCH 512
#define CHAIN_DEPTH 3
#define CACHE_LINE 64
#define READ_AHEAD 4096

#define KEPT_FLAGS (ITEM_CAS | ITEM_CHUNKED | ITEM_CFLAGS | ITEM_ACTIVE | ITEM_PRESERVE_FLAGS)

static _Atomic size_t next_page;
static intptr_t shift;

/* The lock guards these and all of upstream's structures but the free lists. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct harvest harvest;
static item **deferred; /* chunks and their heads, which can be judged only together */
static size_t deferred_count;

struct batch {
    int class_id;
    size_t count;
    item *whole[BATCH];
    uint32_t hashes[BATCH];
    uint64_t dropped, on_extstore;
};

static void release(item *slot, int class_id) {
    seal_break(slot);
    slot->it_flags = 0;
    slot->refcount = 0;
    slabs_free(slot, (unsigned)class_id);
}

static bool is_over(item *it) {
    return (it->exptime != 0 && it->exptime <= current_time) || item_is_flushed(it);
}

/* Settings have returned to the command line's, and nothing would evict from a list not in use. */
static unsigned list_for(const item *it) {
    unsigned list = ITEM_lruid(it);
    return (list == TEMP_LRU ? settings.temp_lru : settings.lru_segmented) ? list : COLD_LRU;
}

/* False if the key has an item already. The slab mover leaves twins; of two that differ, either
 * could be the older, so the first stays only as an expired item that keeps a third out too. */
static bool file(item *it, uint32_t hv, int class_id) {
    item *other = assoc_find(ITEM_key(it), it->nkey, hv);
    if (unlikely(other != NULL)) {
        if (!seals_are_twins(it, other)) {
            harvest.kept -= seal_is_present(other);
            harvest.dropped += 1 + seal_is_present(other);
            seal_break(other);
            other->exptime = 1;
        }
        return false;
    }
    it->it_flags = (it->it_flags & KEPT_FLAGS) | ITEM_LINKED;
    it->slabs_clsid = (uint8_t)((unsigned)class_id | list_for(it));
    it->refcount = 1;
    if (it->time > current_time)
        it->time = current_time;
    do_item_link_fixup(it);
    lru_add(it);
    harvest.kept++;
    return true;
}

/* Loads the start of each key's chain side by side, so that nobody waits for that under the lock.
 * Without it, a link may still be the old image's, so it is checked. */
static void prefetch_chains(const struct batch *batch) {
    item *const *links[BATCH];
    size_t count = batch->count;
    for (size_t i = 0; i < count; i++)
        links[i] = &lookup_hint.buckets[batch->hashes[i] & lookup_hint.mask];
    for (int depth = 0; depth < CHAIN_DEPTH; depth++) {
        size_t left = 0;
        for (size_t i = 0; i < count; i++)
            __builtin_prefetch(links[i]);
        for (size_t i = 0; i < count; i++) {
            item *next = __atomic_load_n(links[i], __ATOMIC_RELAXED);
            if ((uintptr_t)next % _Alignof(item) == 0 && recovery_keeps(next) &&
                recovery_keeps(next + 1)) {
                __builtin_prefetch((char *)next + CACHE_LINE);
                links[left++] = &next->h_next;
            }
        }
        count = left;
    }
}

static void file_batch(struct batch *batch) {
    prefetch_chains(batch);
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < batch->count; i++) {
        if (!file(batch->whole[i], batch->hashes[i], batch->class_id))
            release(batch->whole[i], batch->class_id);
    }
    harvest.dropped += batch->dropped;
    harvest.on_extstore += batch->on_extstore;
    pthread_mutex_unlock(&lock);
    batch->count = batch->dropped = batch->on_extstore = 0;
}

static void defer(item *slot) {
    if (slot->it_flags == ITEM_CHUNK)
        ((item_chunk *)slot)->head = NULL;
    pthread_mutex_lock(&lock);
    /* The array doubles whenever its count is a power of two. */
    if ((deferred_count & (deferred_count - 1)) == 0)
        deferred = (item **)reallocarray((void *)deferred, 2 * deferred_count + 1, sizeof(item *));
    if (deferred == NULL)
        fail_to_start("no memory to take the items back");
    deferred[deferred_count++] = slot;
    pthread_mutex_unlock(&lock);
}

/* The seal alone says that an item is alive: the slab mover's copy has one before it is linked. */
static void examine(struct batch *batch, item *slot, size_t room) {
    bool in_use = !(slot->it_flags & (ITEM_SLABBED | ITEM_CHUNK)) && !is_over(slot);
    bool sealed = in_use && seal_is_present(slot);
    if (slot->it_flags == ITEM_CHUNK || (sealed && (slot->it_flags & ITEM_CHUNKED))) {
        defer(slot);
    } else if (sealed && seal_item_is_sound(slot, room, shift, NULL) && seal_holds(slot, shift)) {
        batch->hashes[batch->count] = hash(ITEM_key(slot), slot->nkey);
        batch->whole[batch->count++] = slot;
    } else {
        if (in_use && (slot->it_flags & ITEM_LINKED)) {
            batch->dropped++;
            batch->on_extstore += (slot->it_flags & ITEM_HDR) != 0;
        }
        release(slot, batch->class_id);
    }
}

static void *examine_pages(void *unused) {
    struct batch batch = {0};
    for (size_t page; (page = next_page++) < arena.pages;) {
        batch.class_id = arena_class(page);
        if (batch.class_id < POWER_SMALLEST)
            continue;
        size_t room = slabs_size(batch.class_id);
        size_t slots = (size_t)settings.slab_page_size / room;
        /* From the end, as upstream hands slots out, so that later items tend to come later. */
        while (slots-- > 0) {
            char *slot = arena_page(page) + slots * room;
            /* The CPU does not foresee a walk that goes down by slots and up within each. */
            for (size_t at = 0; room <= READ_AHEAD && at < room; at += CACHE_LINE)
                __builtin_prefetch(slot - READ_AHEAD + at);
            examine(&batch, (item *)slot, room);
            if (slots % BATCH == 0)
                file_batch(&batch);
        }
    }
    return unused;
}

static void examine_in_parallel(void) {
    cpu_set_t processors;
    size_t wanted = 1;
    if (sched_getaffinity(0, sizeof(processors), &processors) == 0)
        wanted = (size_t)CPU_COUNT(&processors);
    pthread_t helpers[MOST_THREADS];
    size_t count = 0;
    next_page = 0;
    while (count + 1 < wanted && count < MOST_THREADS &&
           (count + 1) * PAGES_WORTH_A_THREAD < arena.pages &&
           try_thread(&helpers[count], "mc-sdrob-scan", examine_pages) == 0)
        count++;
    examine_pages(NULL);
    while (count > 0)
        pthread_join(helpers[--count], NULL);
}

/* A chunk's head is NULL until an item claims it, so no two items can share one. */
static void file_chunked(item *it) {
    int class_id = 0;
    size_t room = arena_slot_size(it, &class_id);
    bool whole = seal_item_is_sound(it, room, shift, NULL) && seal_holds(it, shift);
    harvest.dropped += !whole && (it->it_flags & ITEM_LINKED);
    int list = (int)slabs_clsid((size_t)settings.item_size_max);
    if (!whole || !file(it, hash(ITEM_key(it), it->nkey), list)) {
        release(it, class_id);
        return;
    }
    item_chunk *first = (item_chunk *)ITEM_schunk(it);
    first->orig_clsid = (uint8_t)class_id;
    first->prev = NULL;
    for (item_chunk *chunk = first; chunk != NULL; chunk = chunk->next) {
        chunk->next = next_chunk(chunk, shift);
        chunk->head = it;
        chunk->size = chunk->used;
        if (chunk->next != NULL)
            chunk->next->prev = chunk;
    }
}

static void settle_chunk(item_chunk *chunk) {
    int class_id = 0;
    arena_slot_size(chunk, &class_id);
    chunk->slabs_clsid = (uint8_t)class_id;
    chunk->refcount = 1;
    if (chunk->head == NULL)
        release((item *)chunk, class_id);
}

/* In a fixed arena, the pages after the last in use are left for upstream to hand out. */
static void adopt_pages(void) {
    size_t count = arena.pages;
    while (arena.fixed && count > 0 && arena_class(count - 1) == PAGE_ABSENT)
        count--;
    for (size_t page = 0; page < count; page++) {
        int class_id = arena_class(page);
        if (class_id == PAGE_ABSENT && !arena.fixed)
            continue;
        if (class_id < POWER_SMALLEST) {
            class_id = SLAB_GLOBAL_PAGE_POOL;
            /* As a restart file marks such a page. This also replaces a damaged entry. */
            recovery_clear_page(arena_page(page), sizeof(item), (unsigned)class_id);
        }
        if (!upstream_adopt_page(arena_page(page), (unsigned)class_id))
            fail_to_start("no memory to take the items back");
    }
    if (arena.fixed)
        upstream_use_pages_after(count);
}

void rebuild_empty(void) {
    arena_forget_pages();
    adopt_pages();
}

struct harvest rebuild(uintptr_t old_base) {
    harvest = (struct harvest){0};
    shift = (intptr_t)((uintptr_t)arena.base - old_base);
    adopt_pages();
    examine_in_parallel();
    for (size_t i = 0; i < deferred_count; i++) {
        if (deferred[i]->it_flags != ITEM_CHUNK)
            file_chunked(deferred[i]);
    }
    for (size_t i = 0; i < deferred_count; i++) {
        if (deferred[i]->it_flags == ITEM_CHUNK)
            settle_chunk((item_chunk *)deferred[i]);
    }
    free((void *)deferred);
    deferred = NULL;
    deferred_count = 0;
    lru_finish();
    return harvest;
}
