/* A write to another domain's heap. */
#include "harness.h"

TEST(is_rolled_back, .defence = "isolation", .escape = NO_ROLLBACK) {
    OK(sdrob_create(2, EXECUTION));
    char *target = sdrob_calloc(2, 1, 64);
    EQUAL(RUN(2, read_byte, target), 0);
    ROLLS_BACK(1, write_byte, target, SDROB_CAUSE_STORE);
    EQUAL(*target, 0);
    EQUAL(sdrob_owner(sdrob_last_fault()->address), 2);
}
