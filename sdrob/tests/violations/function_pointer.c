/* A function pointer that leads to code without checks. */
#include "harness.h"

static char target;
static long (*volatile pointer)(void *) = unchecked_write;

static long body(void *address) {
    return pointer(address) + 1;
}

TEST(is_caught, .only = SDROB_BACKEND_SOFT, .defence = "confinement", .escape = NO_ROLLBACK) {
    ROLLS_BACK(1, body, &target, SDROB_CAUSE_CONTROL_FLOW);
    EQUAL(target, 0);
}

TEST(gains_no_rights, .only = SDROB_BACKEND_PKU, .defence = "isolation", .escape = NO_ROLLBACK) {
    ROLLS_BACK(1, body, &target, SDROB_CAUSE_STORE);
    EQUAL(target, 0);
}
