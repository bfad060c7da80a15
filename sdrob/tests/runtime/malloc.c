/* The malloc family's cache, and which pages a heap keeps. */
#include "harness.h"

#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

static void *(*volatile take)(size_t) = malloc;
static void (*volatile release)(void *) = free;

static long fill_and_free(void *size) {
    char *block = take((size_t)size);
    REQUIRE(block != NULL);
    release(memset(block, 1, (size_t)size));
    return 0;
}

static long page_faults(void) {
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_minflt;
}

TEST(a_decoders_buffer_keeps_its_pages) {
    OK(sdrob_create(1, EXECUTION));
    for (size_t size = 4 * MIB; size <= 20 * MIB; size *= 5) {
        EQUAL(RUN(1, fill_and_free, (void *)size), 0);
        size_t resident = resident_bytes();
        long faults = page_faults();
        EQUAL(RUN(1, fill_and_free, (void *)size), 0);
        CHECK(resident >= size && page_faults() - faults < 10);
    }
}

TEST(a_huge_buffer_is_given_back) {
    OK(sdrob_create(1, EXECUTION));
    size_t resident = resident_bytes();
    EQUAL(RUN(1, fill_and_free, (void *)(70 * MIB)), 0);
    CHECK(resident_bytes() < resident + 4 * MIB);
}

static long small_blocks_then_a_large_one(void *unused) {
    (void)unused;
    void **list = NULL;
    for (void **block; (block = take(100)) != NULL; list = block)
        *block = list;
    for (void **next; list != NULL; list = next) {
        next = *list;
        release(list);
    }
    REQUIRE(take(MIB - 16 * KIB) != NULL);
    return 0;
}

TEST(cached_blocks_do_not_fill_the_heap) {
    OK(sdrob_set(SDROB_SET_HEAP_SIZE, MIB));
    OK(sdrob_set(SDROB_SET_HEAP_LIMIT, MIB));
    OK(sdrob_create(1, EXECUTION));
    EQUAL(RUN(1, small_blocks_then_a_large_one, NULL), 0);
}

/* Aims the next block of this size at root's memory. */
static long forge_a_link(void *victim) {
    release(take(1));
    void **block = take(64);
    release(block);
    *block = victim;
    take(64);
    return (long)take(64);
}

TEST(a_forged_link_of_the_cache_rolls_back) {
    static _Alignas(16) size_t victim[16] = {0, 82};
    ROLLS_BACK(1, forge_a_link, victim, SDROB_CAUSE_ASSERT);
    EQUAL(victim[1], 82);
}

static long keep_one_block(void *unused) {
    (void)unused;
    char text[] = "a b";
    release(take(64));
    release(take(200));
    return (long)strdup(strtok(text, " "));
}

TEST(a_merge_leaves_no_block_of_libcs_behind) {
    OK(sdrob_create(1, EXECUTION));
    char *kept = (char *)RUN(1, keep_one_block, NULL);
    OK(sdrob_destroy(1, SDROB_HEAP_MERGE));
    EQUAL(strcmp(kept, "a"), 0);
    release(kept);
    EQUAL(is_readable(kept), false);
}

static long first_random_number(void *crash) {
    long number = random();
    if (crash != NULL)
        abort();
    return number;
}

TEST(a_rollback_resets_libcs_static_variables) {
    OK(sdrob_create(1, EXECUTION));
    long first = RUN(1, first_random_number, NULL);
    CHECK(RUN(1, first_random_number, NULL) != first);
    ROLLS_BACK(1, first_random_number, &first, SDROB_CAUSE_ASSERT);
    EQUAL(RUN(1, first_random_number, NULL), first);
    EQUAL(random(), first);
}
