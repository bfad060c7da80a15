/* A fault in root, in a gate or in another thread is fatal: the state is not known to be sound. */
#include "harness.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>

static long bad_gate(long address, long b, long c, long d, long e) {
    return read_byte((void *)address) + b + c + d + e;
}

static void *bad_thread(void *address) {
    return (void *)read_byte(address);
}

static long start_bad_thread(long a, long b, long c, long d, long e) {
    pthread_t thread;
    pthread_create(&thread, NULL, bad_thread, NULL);
    return pthread_join(thread, NULL) + a + b + c + d + e;
}

static void run_gate(sdrob_gate_fn gate) {
    OK(sdrob_create(1, EXECUTION));
    OK(sdrob_set_gates(1, &gate, 1));
    sdrob_run(1, call_first_gate, NULL, NULL);
}

TEST(in_root, .dies_of = SIGSEGV) {
    ROLLS_BACK(1, read_byte, NULL, SDROB_CAUSE_SEGV);
    read_byte(NULL);
}

TEST(division_in_root, .dies_of = DIVISION_SIGNAL) {
    OK(sdrob_start());
    divide_by_zero(NULL);
}

TEST(abort_in_root, .dies_of = SIGABRT) {
    OK(sdrob_create(1, EXECUTION));
    abort();
}

TEST(sent_to_root, .dies_of = SIGSEGV) {
    OK(sdrob_create(1, EXECUTION));
    (void)raise(SIGSEGV);
}

TEST(in_a_gate, .dies_of = SIGSEGV) {
    run_gate(bad_gate);
}

TEST(in_another_thread, .dies_of = SIGSEGV) {
    run_gate(start_bad_thread);
}
