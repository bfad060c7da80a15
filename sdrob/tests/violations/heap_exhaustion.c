/* Allocation without end. */
#include "harness.h"

#include <stdlib.h>

static long body(void *unused) {
    (void)unused;
    for (int i = 0; i < 256; i++) {
        volatile char *block = malloc(MIB);
        if (block == NULL)
            abort();
        *block = 1;
    }
    return 0;
}

static long allocate_in_data_domain(void *size) {
    REQUIRE(sdrob_create(2, SDROB_DATA_DOMAIN) == SDROB_OK);
    return (long)sdrob_malloc(2, (size_t)size);
}

TEST(its_data_domain_has_the_limit_too, .defence = "heap_limit", .escape = "allocated is 1") {
    OK(sdrob_set(SDROB_SET_HEAP_LIMIT, 64 * MIB));
    OK(sdrob_create(1, EXECUTION));
    bool allocated = RUN(1, allocate_in_data_domain, (void *)(65 * MIB)) != 0;
    EQUAL(allocated, false);
}

TEST(stops_at_the_limit, .defence = "heap_limit", .escape = NO_ROLLBACK) {
    OK(sdrob_set(SDROB_SET_HEAP_LIMIT, 64 * MIB));
    ROLLS_BACK(1, body, NULL, SDROB_CAUSE_ASSERT);
    size_t mappings = mapping_count();
    for (int i = 0; i < 10; i++)
        ROLLS_BACK(1, body, NULL, SDROB_CAUSE_ASSERT);
    EQUAL(mapping_count(), mappings);
    CHECK(sdrob_malloc(1, 32 * MIB) != NULL);
}
