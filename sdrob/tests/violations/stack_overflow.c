/* Recursion that does not end. */
#include "harness.h"

static long body(void *depth) {
    volatile char frame[200];
    frame[0] = 1;
    return depth == (void *)-1 ? 0 : body((char *)depth + 1) + frame[0];
}

TEST(is_rolled_back, .defence = "faults", .escape = "SIGSEGV") {
    ROLLS_BACK(1, body, NULL, SDROB_CAUSE_STACK_OVERFLOW);
    EQUAL(sdrob_last_fault()->depth, SDROB_BACKTRACE_DEPTH);
}
