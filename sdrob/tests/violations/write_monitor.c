/* A write to the monitor's state. */
#include "harness.h"

TEST(is_rolled_back, .defence = "isolation", .escape = NO_ROLLBACK) {
    OK(sdrob_create(1, EXECUTION));
    const void *const *target = &sdrob_last_fault()->backtrace[SDROB_BACKTRACE_DEPTH - 1];
    EQUAL(sdrob_owner(target), SDROB_OWNER_MONITOR);
    ROLLS_BACK(1, write_byte, (void *)target, SDROB_CAUSE_STORE);
    EQUAL(*target, NULL);
}
