/* A return address replaced without touching the canary. */
#include "harness.h"

static char target;

/* The place returned to writes through the first argument, with no check. */
__attribute__((noinline)) static long body(void *address) {
    return_argument(NULL); /* a leaf may keep its return address in a register */
    void *volatile *frame = __builtin_frame_address(0);
    frame[1] = (void *)unchecked_write;
    RETURN_WITH_ARGUMENT(address);
}

TEST(is_caught, .only = SDROB_BACKEND_SOFT, .defence = "shadow") {
    ROLLS_BACK(1, body, &target, SDROB_CAUSE_CONTROL_FLOW);
    EQUAL(target, 0);
}

TEST(gains_no_rights, .only = SDROB_BACKEND_PKU, .defence = "isolation") {
    ROLLS_BACK(1, body, &target, SDROB_CAUSE_STORE);
    EQUAL(target, 0);
}
