/* A loop that outlasts the time limit. It ends after seconds, for the run without a limit. */
#include "harness.h"

#include <time.h>

static long body(void *unused) {
    (void)unused;
    time_t start = time(NULL);
    while (time(NULL) - start < 3)
        spin((void *)100);
    return 0;
}

TEST(is_rolled_back, .default_only = true, .defence = "time_limit", .escape = NO_ROLLBACK) {
    OK(sdrob_set(SDROB_SET_TIME_LIMIT_MS, 10));
    ROLLS_BACK(1, body, NULL, SDROB_CAUSE_TIME_LIMIT);
}

TEST(is_rolled_back_when_strict, .strict_only = true) {
    OK(sdrob_set(SDROB_SET_TIME_LIMIT_MS, 10));
    ROLLS_BACK(1, spin, (void *)1000000000000, SDROB_CAUSE_TIME_LIMIT);
}
