/* A trap instruction. */
#include "harness.h"

static long body(void *unused) {
    (void)unused;
    __builtin_trap();
}

TEST(is_rolled_back, .defence = "faults", .escape = TRAP_ESCAPE) {
    ROLLS_BACK(1, body, NULL, SDROB_CAUSE_ILL);
}
