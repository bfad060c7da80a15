/* An overrun of a buffer on the stack. */
#include "harness.h"

#include <signal.h>
#include <unistd.h>

static long body(void *size) {
    char buffer[16];
    volatile char *volatile cursor = buffer;
    for (size_t i = 0; i < (size_t)size; i++)
        cursor[i] = 'A';
    return 0;
}

TEST(is_rolled_back, .defence = "canary", .escape = "SIGABRT") {
    ROLLS_BACK(1, body, (void *)100, SDROB_CAUSE_CANARY);
    EQUAL(RUN(1, body, (void *)16), 0);
}

TEST(is_fatal_in_root, .dies_of = SIGABRT) {
    OK(sdrob_start());
    close(STDERR_FILENO);
    body((void *)100);
}
