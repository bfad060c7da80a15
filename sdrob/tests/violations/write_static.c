/* A write to a static variable. */
#include "harness.h"

static volatile int target = 1;

static long body(void *unused) {
    (void)unused;
    return target = 2;
}

TEST(is_rolled_back, .defence = "isolation", .escape = NO_ROLLBACK) {
    ROLLS_BACK(1, body, NULL, SDROB_CAUSE_STORE);
    EQUAL(target, 1);
    EQUAL(sdrob_last_fault()->address, &target);
}
