/* A gate can start the time limit again. */
#include "harness.h"

#define LIMIT_MS 100

static long deadline;

static long step(long counts, long b, long c, long d, long e) {
    (void)b, (void)c, (void)d, (void)e;
    if (counts)
        sdrob_progress();
    return cpu_ms() < deadline;
}

static long work(void *counts) {
    while (sdrob_gate((long)counts, 0, 0, 0, 0, 0)) {
        sdrob_progress(); /* the domain's own word counts for nothing */
        spin((void *)10);
    }
    return 0;
}

TEST(only_progress_restarts_the_limit) {
    static const sdrob_gate_fn gates[] = {step};
    OK(sdrob_set(SDROB_SET_TIME_LIMIT_MS, LIMIT_MS));
    OK(sdrob_create(1, EXECUTION));
    OK(sdrob_set_gates(1, gates, 1));
    sdrob_progress();
    deadline = cpu_ms() + 4L * LIMIT_MS;
    RUN(1, work, (void *)true);
    deadline = cpu_ms() + 100L * LIMIT_MS;
    ROLLS_BACK(1, work, (void *)false, SDROB_CAUSE_TIME_LIMIT);
}
