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

/* The target comes first: a hijacked function may well crash after it has written. */
static void is_stopped(enum sdrob_cause cause) {
    sdrob_call(1, body, &target, 0, NULL);
    EQUAL(target, 0);
    ROLLS_BACK(1, body, &target, cause);
}

TEST(is_caught, .only = SDROB_BACKEND_SOFT, .defence = "shadow", .escape = "target is 119") {
    is_stopped(SDROB_CAUSE_CONTROL_FLOW);
}

TEST(gains_no_rights, .only = SDROB_BACKEND_PKU, .defence = "isolation",
     .escape = "target is 119") {
    is_stopped(SDROB_CAUSE_STORE);
}
