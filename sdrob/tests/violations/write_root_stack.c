/* A write to the caller's stack. */
#include "harness.h"

TEST(is_rolled_back, .defence = "isolation", .escape = NO_ROLLBACK) {
    char target = 0;
    ROLLS_BACK(1, write_byte, &target, SDROB_CAUSE_STORE);
    EQUAL(target, 0);
}
