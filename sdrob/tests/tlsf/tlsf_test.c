/* Seeded property tests of the allocator. Usage: tlsf_test [SEED [ROUNDS]].
 *
 * Every pool lies between inaccessible pages, so an access just outside one ends the test. The
 * damage tests also aim forged pointers and sizes at a decoy heap, which is inaccessible too. */
#include "tlsf.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define CHECK(condition) check((condition), #condition, __LINE__)

#define KIB ((size_t)1024)
#define GIB (KIB * KIB * KIB)
#define PAGE TLSF_PAGE_SIZE

enum {
    POOLS = 32,
    SLOTS = 128,
    HEADER = 16
};

struct allocation {
    unsigned char *address;
    size_t size;
    unsigned char fill;
};

/* A heap, and what it should hold. */
struct model {
    struct tlsf heap;
    struct tlsf_pool table[POOLS];
    struct allocation slots[SLOTS];
};

static uint64_t seed;
static _Thread_local uint64_t random_state;

static void check(bool holds, const char *condition, int line) {
    if (holds)
        return;
    fprintf(stderr, "tlsf_test.c:%d: seed %lu: failed: %s\n", line, seed, condition);
    abort();
}

static uint64_t random_word(void) {
    random_state = random_state * 6364136223846793005U + 1442695040888963407U;
    return random_state ^ (random_state >> 32);
}

static size_t below(size_t limit) {
    return limit > 0 ? random_word() % limit : 0;
}

static size_t random_size(unsigned bits) {
    return below((size_t)1 << (1 + below(bits)));
}

static size_t random_alignment(void) {
    return below(4) == 0 ? (size_t)1 << below(14) : 0;
}

static char *map_pool(size_t size) {
    char *outer =
        mmap(NULL, size + 2 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    CHECK(outer != MAP_FAILED);
    CHECK(mprotect(outer + PAGE, size, PROT_READ | PROT_WRITE) == 0);
    madvise(outer + PAGE, size, MADV_NOHUGEPAGE);
    return outer + PAGE;
}

static void unmap_pool(char *base, size_t size) {
    CHECK(munmap(base - PAGE, size + 2 * PAGE) == 0);
}

static void open_model(struct model *model, size_t size) {
    memset(model, 0, sizeof *model);
    CHECK(tlsf_init(&model->heap, model->table, POOLS, map_pool(size), size, true) == TLSF_OK);
}

static void close_model(const struct model *model) {
    for (size_t i = 0; i < model->heap.count; i++)
        unmap_pool(model->table[i].base, model->table[i].size);
}

static void *allocate(const struct model *model, size_t size) {
    void *address = NULL;
    CHECK(tlsf_alloc(&model->heap, size, 0, &address, NULL) == TLSF_OK);
    return address;
}

static bool inside_pools(const struct model *model, const void *address, size_t size) {
    for (size_t i = 0; i < model->heap.count; i++) {
        size_t offset = (uintptr_t)address - (uintptr_t)model->table[i].base;
        if (offset < model->table[i].size && size <= model->table[i].size - offset)
            return true;
    }
    return false;
}

static bool filled_with(const unsigned char *bytes, size_t size, unsigned char fill) {
    return size == 0 || (bytes[0] == fill && memcmp(bytes, bytes + 1, size - 1) == 0);
}

static size_t resident_pages(char *base, size_t size) {
    unsigned char *pages = malloc(size / PAGE);
    size_t count = 0;
    CHECK(pages != NULL && mincore(base, size, pages) == 0);
    for (size_t i = 0; i < size / PAGE; i++)
        count += pages[i] & 1;
    free(pages);
    return count;
}

/* Honest use */

/* Fills all that is usable, so that any overlap with a neighbour or with metadata shows. */
static void fill_slot(const struct model *model, struct allocation *slot, void *address,
                      size_t size) {
    size_t usable = 0;
    CHECK(tlsf_usable_size(&model->heap, address, &usable) == TLSF_OK);
    CHECK(usable >= size && usable < size + 64);
    CHECK(inside_pools(model, address, usable));
    *slot = (struct allocation){address, usable, (unsigned char)(1 + below(255))};
    memset(address, slot->fill, usable);
}

static void allocate_slot(struct model *model, struct allocation *slot, unsigned bits) {
    size_t size = random_size(bits);
    size_t alignment = random_alignment();
    size_t dirty = 0;
    void *address = NULL;
    enum tlsf_result result = tlsf_alloc(&model->heap, size, alignment, &address, &dirty);
    if (result == TLSF_NO_MEMORY) {
        if (model->heap.count >= POOLS / 2)
            return;
        size_t pool_size = tlsf_pool_size_for(size, alignment);
        CHECK(tlsf_add_pool(&model->heap, map_pool(pool_size), pool_size, true) == TLSF_OK);
        result = tlsf_alloc(&model->heap, size, alignment, &address, &dirty);
    }
    CHECK(result == TLSF_OK);
    CHECK((uintptr_t)address % (alignment > TLSF_ALIGNMENT ? alignment : TLSF_ALIGNMENT) == 0);
    CHECK(dirty <= size && filled_with((unsigned char *)address + dirty, size - dirty, 0));
    fill_slot(model, slot, address, size);
}

static void free_slot(const struct model *model, struct allocation *slot) {
    struct tlsf_span idle;
    CHECK(filled_with(slot->address, slot->size, slot->fill));
    CHECK(tlsf_free(&model->heap, slot->address, &idle) == TLSF_OK);
    CHECK(idle.size + 2 * PAGE + 64 > slot->size);
    if (idle.size > 0) {
        CHECK(((uintptr_t)idle.start | idle.size) % PAGE == 0);
        CHECK(inside_pools(model, idle.start, idle.size));
        memset(idle.start, 0, idle.size);
    }
    slot->address = NULL;
}

static void resize_slot(const struct model *model, struct allocation *slot, unsigned bits) {
    size_t size = random_size(bits);
    void *address = slot->address;
    enum tlsf_result result = tlsf_realloc(&model->heap, &address, size);
    if (result == TLSF_NO_MEMORY) {
        CHECK(address == slot->address && size > slot->size);
        return;
    }
    CHECK(result == TLSF_OK);
    CHECK(size > slot->size || address == slot->address);
    CHECK(filled_with(address, size < slot->size ? size : slot->size, slot->fill));
    fill_slot(model, slot, address, size);
}

static void churn(struct model *model, size_t steps, size_t slots, unsigned bits) {
    for (size_t i = 0; i < steps; i++) {
        struct allocation *slot = &model->slots[below(slots)];
        if (slot->address == NULL)
            allocate_slot(model, slot, bits);
        else if (below(3) == 0)
            resize_slot(model, slot, bits);
        else
            free_slot(model, slot);
    }
}

static void check_model(const struct model *model) {
    size_t expected = 0;
    size_t allocations = 0;
    for (const struct allocation *slot = model->slots; slot < model->slots + SLOTS; slot++) {
        if (slot->address == NULL)
            continue;
        CHECK(filled_with(slot->address, slot->size, slot->fill));
        expected++;
    }
    CHECK(tlsf_check(&model->heap, &allocations) == TLSF_OK);
    CHECK(allocations == expected);
}

/* Once all is freed each pool is one block again, so all but the first can be removed. */
static void drain(struct model *model) {
    for (struct allocation *slot = model->slots; slot < model->slots + SLOTS; slot++)
        if (slot->address != NULL)
            free_slot(model, slot);
    for (size_t i = model->heap.count; i-- > 0;) {
        struct tlsf_pool pool = model->table[i];
        bool first = (void *)pool.base == model->heap.control;
        CHECK(tlsf_remove_pool(&model->heap, pool.base) == (first ? TLSF_INVALID : TLSF_OK));
        if (!first)
            unmap_pool(pool.base, pool.size);
    }
    CHECK(model->heap.count == 1);
    check_model(model);
    close_model(model);
}

static void random_use_keeps_every_byte(void) {
    struct model model;
    open_model(&model, (2 + below(100)) * PAGE);
    for (int i = 0; i < 20; i++) {
        churn(&model, 100, SLOTS, 16);
        check_model(&model);
    }
    drain(&model);
}

static void merging_keeps_both_heaps(void) {
    struct model parent;
    struct model child;
    open_model(&parent, (2 + below(30)) * PAGE);
    open_model(&child, (2 + below(30)) * PAGE);
    churn(&parent, below(500), SLOTS / 2, 15);
    churn(&child, below(500), SLOTS / 2, 15);
    size_t pools = parent.heap.count + child.heap.count;

    parent.heap.capacity = pools - 1;
    CHECK(tlsf_merge(&parent.heap, &child.heap) == TLSF_FULL);
    parent.heap.capacity = POOLS;
    CHECK(tlsf_merge(&parent.heap, &child.heap) == TLSF_OK);
    CHECK(parent.heap.count == pools && child.heap.count == 0);

    memcpy(parent.slots + SLOTS / 2, child.slots, sizeof child.slots / 2);
    check_model(&parent);
    churn(&parent, 500, SLOTS, 15);
    check_model(&parent);
    drain(&parent);
}

static void merged_memory_is_never_taken_for_zero(void) {
    struct model parent;
    struct model child;
    void *address = NULL;
    size_t dirty = 0;
    open_model(&parent, TLSF_POOL_MIN);
    open_model(&child, 64 * KIB);
    CHECK(tlsf_merge(&parent.heap, &child.heap) == TLSF_OK);
    CHECK(tlsf_alloc(&parent.heap, 32 * KIB, 0, &address, &dirty) == TLSF_OK);
    CHECK(dirty == 32 * KIB);
    close_model(&parent);
}

static void a_heap_is_remade_over_garbage(void) {
    struct model model;
    size_t size = 32 * PAGE;
    uint64_t *words = (uint64_t *)map_pool(size);
    for (size_t i = 0; i < size / sizeof *words; i++)
        words[i] = random_word();
    memset(&model, 0, sizeof model);
    CHECK(tlsf_init(&model.heap, model.table, POOLS, words, size, false) == TLSF_OK);
    churn(&model, 500, SLOTS, 12);
    check_model(&model);
    drain(&model);
}

static void huge_blocks_touch_few_pages(void) {
    struct model model;
    void *address = NULL;
    size_t dirty = 0;
    struct tlsf_span idle;
    size_t size = tlsf_pool_size_for(65 * GIB, GIB);
    open_model(&model, size);
    CHECK(resident_pages(model.table[0].base, size) <= 2);
    CHECK(tlsf_alloc(&model.heap, 65 * GIB, GIB, &address, &dirty) == TLSF_OK);
    CHECK((uintptr_t)address % GIB == 0 && inside_pools(&model, address, 65 * GIB));
    CHECK(dirty <= HEADER);
    CHECK(resident_pages(model.table[0].base, size) <= 4);
    CHECK(tlsf_free(&model.heap, address, &idle) == TLSF_OK && idle.size >= 65 * GIB - PAGE);
    close_model(&model);
}

static void a_freed_block_serves_its_own_size(void) {
    struct model model;
    open_model(&model, 4096 * KIB);
    void *first = allocate(&model, 1025 * KIB);
    allocate(&model, 1);
    CHECK(tlsf_free(&model.heap, first, NULL) == TLSF_OK);
    CHECK(allocate(&model, 1025 * KIB) == first);
    close_model(&model);
}

static void bad_requests_are_named(void) {
    struct model model;
    struct tlsf *heap = &model.heap;
    void *address = NULL;
    open_model(&model, 16 * PAGE);
    char *base = model.table[0].base;

    CHECK(tlsf_alloc(heap, 1, 48, &address, NULL) == TLSF_INVALID);
    for (size_t size = 16 * PAGE; size != 0; size *= 2) {
        CHECK(tlsf_alloc(heap, size - 32, 0, &address, NULL) == TLSF_NO_MEMORY);
        CHECK(tlsf_alloc(heap, 1, size, &address, NULL) == TLSF_NO_MEMORY);
    }
    CHECK(tlsf_alloc(heap, SIZE_MAX, 0, &address, NULL) == TLSF_NO_MEMORY);
    CHECK(tlsf_pool_size_for(SIZE_MAX, 0) == 0 && tlsf_pool_size_for(TLSF_POOL_MAX - 32, 0) == 0);
    CHECK(tlsf_add_pool(heap, base + PAGE, TLSF_POOL_MIN, false) == TLSF_INVALID);
    CHECK(tlsf_add_pool(heap, base - PAGE, 32 * PAGE, false) == TLSF_INVALID);
    CHECK(tlsf_add_pool(heap, base + 16 * PAGE + 8, TLSF_POOL_MIN, false) == TLSF_INVALID);
    CHECK(tlsf_add_pool(heap, base + 16 * PAGE, PAGE, false) == TLSF_INVALID);
    CHECK(tlsf_merge(heap, heap) == TLSF_INVALID);
    CHECK(tlsf_free(heap, &model, NULL) == TLSF_FOREIGN);
    CHECK(tlsf_free(heap, base + 16 * PAGE, NULL) == TLSF_FOREIGN);
    CHECK(tlsf_free(heap, base, NULL) == TLSF_CORRUPT);

    address = allocate(&model, 0);
    CHECK(address != allocate(&model, 0));
    CHECK(tlsf_realloc(heap, &address, SIZE_MAX) == TLSF_NO_MEMORY);
    CHECK(tlsf_check(heap, NULL) == TLSF_OK);
    close_model(&model);
}

static void the_cache_keeps_every_byte_and_loses_no_block(void) {
    struct model model;
    open_model(&model, 1024 * PAGE);
    for (int step = 0; step < 2000; step++) {
        struct allocation *slot = &model.slots[below(SLOTS)];
        void *address = slot->address;
        size_t size = random_size(11);
        if (address == NULL) {
            CHECK(tlsf_alloc_cached(&model.heap, size, &address) == TLSF_OK);
            fill_slot(&model, slot, address, size);
            continue;
        }
        CHECK(filled_with(address, slot->size, slot->fill));
        enum tlsf_result result = tlsf_free_cached(&model.heap, address);
        CHECK(result == (slot->size <= TLSF_CACHED_MAX ? TLSF_OK : TLSF_FOREIGN));
        CHECK(result == TLSF_OK || tlsf_free(&model.heap, address, NULL) == TLSF_OK);
        *slot = (struct allocation){0};
    }
    CHECK(tlsf_flush(&model.heap) == TLSF_OK);
    check_model(&model);
    close_model(&model);
}

static void the_cache_has_a_limit(void) {
    struct model model;
    open_model(&model, 2 * TLSF_CACHE_LIMIT);
    for (size_t freed = 0; freed < 20 * TLSF_CACHE_LIMIT; freed += 100)
        CHECK(tlsf_free_cached(&model.heap, allocate(&model, 100)) == TLSF_OK);
    close_model(&model);
}

/* Damage */

static void misuse_of_the_cache_is_reported(void) {
    struct model model;
    open_model(&model, 16 * PAGE);
    void *twice = allocate(&model, 64), *overflowing = allocate(&model, 64), *address;
    CHECK(tlsf_free_cached(&model.heap, twice) == TLSF_OK);
    CHECK(tlsf_free_cached(&model.heap, twice) == TLSF_FOREIGN);
    CHECK(tlsf_free(&model.heap, twice, NULL) == TLSF_CORRUPT);
    memset(overflowing, 'A', 65);
    CHECK(tlsf_free_cached(&model.heap, overflowing) == TLSF_FOREIGN);

    *(void **)twice = &model;
    CHECK(tlsf_alloc_cached(&model.heap, 64, &address) == TLSF_OK && address == twice);
    CHECK(tlsf_alloc_cached(&model.heap, 64, &address) == TLSF_CORRUPT);
    close_model(&model);
}

static void double_frees_and_overflows_are_reported(void) {
    struct model model;
    char *blocks[6];
    open_model(&model, 16 * PAGE);
    for (size_t i = 0; i < 6; i++)
        blocks[i] = allocate(&model, 64);

    /* The first stays a block of its own; the second is swallowed by it. */
    for (size_t i = 0; i < 2; i++) {
        CHECK(tlsf_free(&model.heap, blocks[i], NULL) == TLSF_OK);
        CHECK(tlsf_free(&model.heap, blocks[i], NULL) == TLSF_CORRUPT);
    }
    CHECK(tlsf_free(&model.heap, blocks[3] + 16, NULL) == TLSF_CORRUPT);
    CHECK(tlsf_check(&model.heap, NULL) == TLSF_OK);

    memset(blocks[3], 'A', 65);
    CHECK(tlsf_check(&model.heap, NULL) == TLSF_CORRUPT);
    CHECK(tlsf_free(&model.heap, blocks[3], NULL) == TLSF_CORRUPT);
    CHECK(tlsf_free(&model.heap, blocks[4], NULL) == TLSF_CORRUPT);
    close_model(&model);
}

static void a_looped_free_list_is_reported(void) {
    struct model model;
    open_model(&model, 16 * PAGE);
    uintptr_t *links = allocate(&model, 64);
    allocate(&model, 64);
    CHECK(tlsf_free(&model.heap, links, NULL) == TLSF_OK);
    links[0] = links[1] = (uintptr_t)links - HEADER;
    CHECK(tlsf_check(&model.heap, NULL) == TLSF_CORRUPT);
    close_model(&model);
}

/* The first word of a heap is its map of rows; the table's last rows would lie past this pool. */
static void every_forged_row_is_reported(void) {
    for (unsigned row = 0; row < 64; row++) {
        struct model model;
        void *address = NULL;
        open_model(&model, TLSF_POOL_MIN);
        memset(model.table[0].base, 0xff, TLSF_POOL_MIN);
        *(uint64_t *)model.table[0].base = (uint64_t)1 << row;
        CHECK(tlsf_alloc(&model.heap, 1, 0, &address, NULL) == TLSF_CORRUPT);
        close_model(&model);
    }
}

static void a_damaged_parent_takes_no_pools(void) {
    struct model parent;
    struct model child;
    open_model(&parent, TLSF_POOL_MIN);
    open_model(&child, TLSF_POOL_MIN);
    memset(parent.table[0].first, 0xff, HEADER);
    CHECK(tlsf_merge(&parent.heap, &child.heap) == TLSF_CORRUPT);
    CHECK(parent.heap.count == 1 && tlsf_check(&child.heap, NULL) == TLSF_OK);
    close_model(&parent);
    close_model(&child);
}

struct attack {
    const struct model *victim;
    const struct model *decoy;
    uintptr_t *targets[4096]; /* the words that look like metadata */
    size_t count;
    atomic_bool stop;
};

static void find_targets(struct attack *attack) {
    attack->count = 0;
    for (size_t i = 0; i < attack->victim->heap.count; i++) {
        const struct tlsf_pool *pool = &attack->victim->table[i];
        uintptr_t *words = (uintptr_t *)pool->base;
        for (size_t j = 0; j < pool->size / sizeof *words && attack->count < 4096; j++)
            if (words[j] != 0 && words[j] >> 48 == 0)
                attack->targets[attack->count++] = &words[j];
    }
}

static uintptr_t forged_word(const struct attack *attack, const uintptr_t *target) {
    const struct tlsf_pool *pool = &attack->victim->table[below(attack->victim->heap.count)];
    uintptr_t end = (uintptr_t)pool->base + pool->size;
    uintptr_t old = __atomic_load_n(target, __ATOMIC_RELAXED);
    uintptr_t nearby = (below(7) - 3) * 16;
    uintptr_t decoy = (uintptr_t)attack->decoy->table[0].first;
    const uintptr_t choices[] = {
        0,
        random_word(),
        old ^ ((uintptr_t)1 << below(64)),
        old ^ 1,
        old + nearby,
        end + nearby,
        (uintptr_t)pool->base + nearby,
        (end - (uintptr_t)target + 8 + nearby) | below(2),
        decoy,
        (decoy - (uintptr_t)target + 8) | below(2),
        (uintptr_t)target - decoy,
        (uintptr_t)attack->targets[below(attack->count)] & ~(uintptr_t)15,
        __atomic_load_n(attack->targets[below(attack->count)], __ATOMIC_RELAXED),
    };
    return choices[below(sizeof choices / sizeof *choices)];
}

static void damage(const struct attack *attack) {
    uintptr_t *target = attack->targets[below(attack->count)] + below(2);
    if (inside_pools(attack->victim, target, sizeof *target))
        __atomic_store_n(target, forged_word(attack, target), __ATOMIC_RELAXED);
}

static void *keep_damaging(void *argument) {
    struct attack *attack = argument;
    random_state = ~seed;
    while (!attack->stop)
        damage(attack);
    return NULL;
}

/* Any result will do, as long as every range handed out is inside the pools. */
static void use_damaged(struct model *model, size_t steps) {
    for (size_t i = 0; i < steps; i++) {
        struct allocation *slot = &model->slots[below(SLOTS)];
        void *address = slot->address;
        size_t size = random_size(12);
        size_t dirty = 0;
        struct tlsf_span idle = {NULL, 0};
        enum tlsf_result result;
        if (below(200) == 0)
            tlsf_flush(&model->heap);
        if (address == NULL && below(2) == 0) {
            result = tlsf_alloc_cached(&model->heap, size, &address);
        } else if (address == NULL) {
            result = tlsf_alloc(&model->heap, size, random_alignment(), &address, &dirty);
            CHECK(dirty <= size);
        } else if (below(4) == 0) {
            result = tlsf_realloc(&model->heap, &address, size);
        } else if (below(4) == 0) {
            result = tlsf_usable_size(&model->heap, address, &size);
        } else {
            if (below(2) == 0 || tlsf_free_cached(&model->heap, address) == TLSF_FOREIGN)
                tlsf_free(&model->heap, address, &idle);
            CHECK(idle.size == 0 || inside_pools(model, idle.start, idle.size));
            slot->address = NULL;
            continue;
        }
        if (result == TLSF_OK) {
            CHECK(inside_pools(model, address, size));
            slot->address = address;
        }
    }
    tlsf_check(&model->heap, NULL);
}

static void attack_heap(bool concurrently) {
    struct attack attack = {0};
    struct model victim;
    struct model decoy;
    pthread_t thread;
    open_model(&victim, 8 * PAGE);
    open_model(&decoy, TLSF_POOL_MIN);
    CHECK(mprotect(decoy.table[0].base, TLSF_POOL_MIN, PROT_NONE) == 0);
    churn(&victim, 300, SLOTS, 11);
    for (size_t i = 0; i < SLOTS; i += 4)
        if (victim.slots[i].address &&
            tlsf_free_cached(&victim.heap, victim.slots[i].address) == TLSF_OK)
            victim.slots[i].address = NULL;
    attack.victim = &victim;
    attack.decoy = &decoy;
    find_targets(&attack);

    CHECK(!concurrently || pthread_create(&thread, NULL, keep_damaging, &attack) == 0);
    for (int i = 0; i < (concurrently ? 200 : 20); i++) {
        damage(&attack);
        use_damaged(&victim, 50);
    }
    attack.stop = true;
    CHECK(!concurrently || pthread_join(thread, NULL) == 0);
    close_model(&victim);
    close_model(&decoy);
}

static void damage_stays_inside_the_pools(void) {
    for (int i = 0; i < 10; i++)
        attack_heap(false);
}

static void damage_during_calls_stays_inside_the_pools(void) {
    attack_heap(true);
}

static size_t merges_refused;
static size_t merges_accepted;

/* Either the merge is refused and the parent has not changed, or the merged heap is sound. */
static void merge_damaged_child(void) {
    struct attack attack = {0};
    static char before[8 * PAGE];
    struct model parent;
    struct model child;
    open_model(&parent, sizeof before);
    open_model(&child, 8 * PAGE);
    char *base = parent.table[0].base;
    churn(&parent, 100, SLOTS, 9);
    churn(&child, 200, SLOTS, 11);
    attack.victim = &child;
    attack.decoy = &parent;
    find_targets(&attack);
    damage(&attack);

    size_t pools = parent.heap.count;
    memcpy(before, base, sizeof before);
    enum tlsf_result result = tlsf_merge(&parent.heap, &child.heap);
    if (result == TLSF_OK) {
        merges_accepted++;
        churn(&parent, 200, SLOTS, 11);
        CHECK(tlsf_check(&parent.heap, NULL) == TLSF_OK);
    } else {
        merges_refused++;
        CHECK(result == TLSF_CORRUPT && parent.heap.count == pools && child.heap.count > 0);
        CHECK(memcmp(before, base, sizeof before) == 0);
        check_model(&parent);
    }
    close_model(&parent);
    close_model(&child);
}

static void a_damaged_child_cannot_harm_its_parent(void) {
    for (int i = 0; i < 10; i++)
        merge_damaged_child();
}

static void run(const char *name, void (*test)(void), uint64_t first_seed, uint64_t rounds) {
    for (seed = first_seed; seed < first_seed + rounds; seed++) {
        random_state = seed;
        alarm(60); /* a loop in the allocator fails the test */
        test();
    }
    printf("ok tlsf: %s\n", name);
}

#define RUN(test, rounds) run(#test, test, first_seed, rounds)

int main(int argc, char **argv) {
    uint64_t first_seed = argc > 1 ? strtoull(argv[1], NULL, 10) : 1;
    uint64_t rounds = argc > 2 ? strtoull(argv[2], NULL, 10) : 100;
    RUN(bad_requests_are_named, 1);
    RUN(huge_blocks_touch_few_pages, 1);
    RUN(a_freed_block_serves_its_own_size, 1);
    RUN(merged_memory_is_never_taken_for_zero, 1);
    RUN(double_frees_and_overflows_are_reported, 1);
    RUN(a_looped_free_list_is_reported, 1);
    RUN(every_forged_row_is_reported, 1);
    RUN(a_damaged_parent_takes_no_pools, 1);
    RUN(the_cache_has_a_limit, 1);
    RUN(misuse_of_the_cache_is_reported, 1);
    RUN(the_cache_keeps_every_byte_and_loses_no_block, rounds);
    RUN(random_use_keeps_every_byte, rounds);
    RUN(a_heap_is_remade_over_garbage, rounds);
    RUN(merging_keeps_both_heaps, rounds);
    RUN(damage_stays_inside_the_pools, rounds);
    RUN(damage_during_calls_stays_inside_the_pools, rounds);
    RUN(a_damaged_child_cannot_harm_its_parent, rounds);
    CHECK(rounds < 10 || (merges_refused > 0 && merges_accepted > 0));
    return 0;
}
