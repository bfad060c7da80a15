/* Heaps: growth, merging, data domains and placed globals. */
#include "harness.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

static long outgrow_the_first_pool(void *unused) {
    char *blocks[64];
    for (size_t i = 0; i < 64; i++) {
        blocks[i] = calloc(1, 100 * KIB);
        REQUIRE(blocks[i] != NULL && blocks[i][100 * KIB - 1] == 0);
        memset(blocks[i], (int)i, 100 * KIB);
    }
    for (size_t i = 0; i < 64; i++) {
        blocks[i] = realloc(blocks[i], 300 * KIB);
        REQUIRE(blocks[i] != NULL && blocks[i][100 * KIB - 1] == (char)i);
        blocks[i][300 * KIB - 1] = 1;
    }
    for (size_t i = 0; i < 64; i++)
        free(blocks[i]);
    void *volatile aligned = aligned_alloc(MIB, MIB);
    REQUIRE(aligned != NULL && (uintptr_t)aligned % MIB == 0);
    return (long)unused;
}

TEST(a_heap_grows_past_one_pool) {
    OK(sdrob_set(SDROB_SET_HEAP_SIZE, 64 * KIB));
    OK(sdrob_create(1, EXECUTION));
    EQUAL(RUN(1, outgrow_the_first_pool, NULL), 0);
    ROLLS_BACK(1, read_byte, NULL, SDROB_CAUSE_SEGV);
    EQUAL(RUN(1, outgrow_the_first_pool, NULL), 0);
}

TEST(calloc_is_zero_after_a_rollback) {
    OK(sdrob_create(1, EXECUTION));
    memset(sdrob_malloc(1, MIB), 1, MIB);
    ROLLS_BACK(1, read_byte, NULL, SDROB_CAUSE_SEGV);
    const char *block = sdrob_calloc(1, 1, MIB);
    for (size_t i = 0; i < MIB; i++)
        EQUAL(block[i], 0);
}

static long copy_text(void *text) {
    return (long)strdup(text);
}

TEST(a_merged_heap_is_roots) {
    size_t mappings = 0;
    for (int i = 0; i < 100; i++) {
        OK(sdrob_create(1, EXECUTION));
        char *text = (char *)RUN(1, copy_text, "merged");
        char *large = (char *)RUN(1, allocate, (void *)(20 * MIB));
        OK(sdrob_destroy(1, SDROB_HEAP_MERGE));
        EQUAL(sdrob_owner(text), 0);
        EQUAL(sdrob_call(1, write_byte, text, 0, NULL), 1);
        EQUAL(sdrob_call(1, write_byte, large, 0, NULL), 1);
        char *longer = realloc(text, 1000);
        EQUAL(strcmp(longer, "merged"), 0);
        free(longer);
        sdrob_free(SDROB_SELF, large);
        OK(sdrob_last_error());
        if (i == 10)
            mappings = mapping_count();
    }
    CHECK(mapping_count() <= mappings + 4);
}

static long damage_the_heap(void *unused) {
    volatile char *volatile block = malloc(64);
    for (int i = -16; i < 200; i++)
        block[i] = 'A';
    return (long)unused;
}

TEST(a_damaged_heap_is_not_merged_or_trusted) {
    OK(sdrob_create(1, EXECUTION));
    RUN(1, damage_the_heap, NULL);
    EQUAL(sdrob_malloc(1, 64), NULL);
    EQUAL(sdrob_last_error(), SDROB_ERR_CORRUPT);
    EQUAL(sdrob_destroy(1, SDROB_HEAP_MERGE), SDROB_ERR_CORRUPT);
    EQUAL(sdrob_destroy(1, SDROB_NO_HEAP_MERGE), SDROB_ERR_UNKNOWN_DOMAIN);
    CHECK(sdrob_malloc(SDROB_SELF, 64) != NULL);
}

TEST(rights_on_a_data_domain_can_change) {
    OK(sdrob_create(1, EXECUTION));
    OK(sdrob_create(2, SDROB_DATA_DOMAIN));
    char *small = sdrob_calloc(2, 1, 8);
    ROLLS_BACK(1, write_byte, small, SDROB_CAUSE_STORE);
    OK(sdrob_dprotect(1, 2, SDROB_WRITE_ENABLE));
    RUN(1, write_byte, small);
    RUN(1, write_byte, sdrob_malloc(2, MIB));
    ROLLS_BACK(1, read_byte, NULL, SDROB_CAUSE_SEGV);
    EQUAL(RUN(1, read_byte, small), 'w');
    OK(sdrob_dprotect(1, 2, 0));
    ROLLS_BACK(1, write_byte, small, SDROB_CAUSE_STORE);

    OK(sdrob_dprotect(1, 2, READ_WRITE));
    RUN(1, write_byte, small);
    OK(sdrob_destroy(2, SDROB_NO_HEAP_MERGE));
    OK(sdrob_create(2, SDROB_DATA_DOMAIN));
    ROLLS_BACK(1, write_byte, sdrob_malloc(2, 8), SDROB_CAUSE_STORE);
}

TEST(keys_also_deny_reads_of_a_data_domain, .only = SDROB_BACKEND_PKU, .defence = "isolation",
     .escape = NO_ROLLBACK) {
    OK(sdrob_create(2, SDROB_DATA_DOMAIN));
    ROLLS_BACK(1, read_byte, sdrob_malloc(2, 8), SDROB_CAUSE_SEGV);
}

TEST(rights_are_limited_in_number) {
    OK(sdrob_create(100, EXECUTION));
    for (int data = 1; data <= SDROB_MAX_RIGHTS + 1; data++) {
        OK(sdrob_create(data, SDROB_DATA_DOMAIN));
        EQUAL(sdrob_dprotect(100, data, READ_WRITE),
              data <= SDROB_MAX_RIGHTS ? SDROB_OK : SDROB_ERR_TOO_MANY);
    }
    for (int data = 1; data <= SDROB_MAX_RIGHTS; data++)
        RUN(100, write_byte, sdrob_malloc(data, 1));
}

TEST(large_blocks_cost_only_the_pages_in_use) {
    OK(sdrob_create(1, SDROB_DATA_DOMAIN));
    size_t resident = resident_bytes();
    size_t mappings = mapping_count();
    char *table = sdrob_calloc(1, 256, MIB);
    CHECK(table != NULL);
    for (int i = 0; i < 1000; i++)
        CHECK(sdrob_calloc(1, 1, MIB) != NULL);
    CHECK(resident_bytes() < resident + MIB / 2);
    CHECK(mapping_count() < mappings + 20);
    memset(table, 1, 16 * MIB);
    sdrob_free(1, table + 4096);
    EQUAL(sdrob_last_error(), SDROB_ERR_CORRUPT);
    sdrob_free(1, table);
    CHECK(resident_bytes() < resident + 3 * MIB); /* a huge page may reach into a neighbour */
    EQUAL(sdrob_malloc(1, (size_t)1 << 50), NULL);
    EQUAL(sdrob_last_error(), SDROB_ERR_NO_MEMORY);
}

static void *churn(void *mark) {
    char *blocks[16] = {0};
    unsigned seed = (unsigned)(long)mark;
    for (int i = 0; i < 2000; i++) {
        char **block = &blocks[rand_r(&seed) % 16];
        if (*block != NULL)
            EQUAL(**block, mark);
        sdrob_free(1, *block);
        *block = sdrob_malloc(1, i % 16 ? 1 + (size_t)rand_r(&seed) % 5000 : MIB);
        **block = (char)(long)mark;
    }
    return NULL;
}

TEST(threads_share_a_data_domain) {
    pthread_t threads[4];
    OK(sdrob_create(1, SDROB_DATA_DOMAIN));
    for (long i = 0; i < 4; i++)
        OK(pthread_create(&threads[i], NULL, churn, (void *)(i + 1)));
    for (int i = 0; i < 4; i++)
        OK(pthread_join(threads[i], NULL));
}

static struct SDROB_GLOBALS {
    int hits;
} counters = {40};
static char neighbour;

static long count_hit(void *unused) {
    (void)unused;
    return ++counters.hits;
}

TEST(globals_can_be_placed_in_a_data_domain) {
    OK(sdrob_create(2, SDROB_DATA_DOMAIN));
    EQUAL(sdrob_place_globals(2, &counters, 100), SDROB_ERR_INVALID);
    OK(sdrob_place_globals(2, &counters, sizeof counters));
    EQUAL(sdrob_place_globals(2, &counters, sizeof counters), SDROB_ERR_EXISTS);
    EQUAL(sdrob_owner(&counters), 2);
    ROLLS_BACK(1, write_byte, &counters, SDROB_CAUSE_STORE);
    OK(sdrob_dprotect(1, 2, READ_WRITE));
    EQUAL(RUN(1, count_hit, NULL), 41);
    ROLLS_BACK(1, write_byte, &neighbour, SDROB_CAUSE_STORE);
    OK(sdrob_destroy(2, SDROB_NO_HEAP_MERGE));
    ROLLS_BACK(1, count_hit, NULL, SDROB_CAUSE_STORE);
    EQUAL(++counters.hits, 42);
}
