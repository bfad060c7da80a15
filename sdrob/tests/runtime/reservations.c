/* Memory that root reserves in a domain. */
#include "harness.h"

#include <stdlib.h>
#include <string.h>

static long fill_heap(void *unused) {
    (void)unused;
    return (long)memset(malloc(MIB), 'h', MIB);
}

static long release(void *block) {
    free(block);
    return 0;
}

TEST(a_reservation_outlives_a_rollback_and_stays_out_of_the_heap) {
    OK(sdrob_create(1, EXECUTION));
    char *small = sdrob_reserve(1, 100);
    char *large = sdrob_reserve(1, 32 * MIB);
    CHECK(small != NULL && large != NULL && sdrob_owner(small) == 1 && sdrob_owner(large) == 1);
    RUN(1, write_byte, small + 99);
    RUN(1, write_byte, large + 32 * MIB - 1);
    memset(small, 'r', 100);
    for (int i = 0; i < 2; i++) {
        RUN(1, fill_heap, NULL);
        ROLLS_BACK(1, release, i ? small : large, SDROB_CAUSE_ASSERT);
    }
    CHECK(small[0] == 'r' && small[99] == 'r' && large[0] == 0 && large[32 * MIB - 1] != 0);
    OK(sdrob_destroy(1, SDROB_NO_HEAP_MERGE));
    CHECK(sdrob_owner(small) == 0 && !is_readable(large));
}

TEST(a_data_domain_gives_reservations_back) {
    OK(sdrob_create(2, SDROB_DATA_DOMAIN));
    char *block = sdrob_reserve(2, 1);
    ROLLS_BACK(1, write_byte, block, SDROB_CAUSE_STORE);
    EQUAL(sdrob_release(2, block + 1), SDROB_ERR_CORRUPT);
    EQUAL(sdrob_release(1, block), SDROB_ERR_WRONG_KIND);
    OK(sdrob_release(2, block));
    EQUAL(sdrob_release(2, block), SDROB_ERR_CORRUPT);
}

TEST(bad_reservations_are_refused) {
    OK(sdrob_create(1, EXECUTION));
    OK(sdrob_create(2, VAULT));
    CHECK(!sdrob_reserve(1, 0) && sdrob_last_error() == SDROB_ERR_INVALID);
    CHECK(!sdrob_reserve(1, SIZE_MAX) && sdrob_last_error() == SDROB_ERR_NO_MEMORY);
    CHECK(!sdrob_reserve(2, 1) && sdrob_last_error() == SDROB_ERR_PERMISSION);
    CHECK(!sdrob_reserve(3, 1) && sdrob_last_error() == SDROB_ERR_UNKNOWN_DOMAIN);
}
