/* A write to a data domain that the domain may only read. */
#include "harness.h"

TEST(is_rolled_back, .defence = "isolation", .escape = NO_ROLLBACK) {
    OK(sdrob_create(1, EXECUTION));
    OK(sdrob_create(2, SDROB_DATA_DOMAIN));
    OK(sdrob_dprotect(1, 2, SDROB_READ_ENABLE));
    char *target = sdrob_calloc(2, 1, MIB);
    ROLLS_BACK(1, write_byte, target, SDROB_CAUSE_STORE);
    EQUAL(RUN(1, read_byte, target), 0);
}
