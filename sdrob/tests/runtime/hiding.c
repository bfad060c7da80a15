/* Root's memory that domains cannot read, and reservations that change hands. */
#include "harness.h"

#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>

#define ON_PKU .only = SDROB_BACKEND_PKU
#define SIZE (64 * KIB)

static char *map_pages(void) {
    return mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static long read_in_gate(long address, long b, long c, long d, long e) {
    return read_byte((void *)address) + b + c + d + e;
}

TEST(hidden_pages_are_roots_alone, ON_PKU, .defence = "hiding", .escape = NO_ROLLBACK) {
    static const sdrob_gate_fn gates[] = {read_in_gate};
    char *secret = map_pages();
    *secret = 's';
    OK(sdrob_hide(secret, SIZE));
    ROLLS_BACK(1, read_byte, secret, SDROB_CAUSE_SEGV);
    OK(sdrob_set_gates(1, gates, 1));
    EQUAL(RUN(1, call_first_gate, secret), 's');
    EQUAL(sdrob_hide(secret + 1, SIZE), SDROB_ERR_INVALID);
    EQUAL(sdrob_hide(sdrob_reserve(1, 32 * MIB), SIZE), SDROB_ERR_EXISTS);
}

TEST(soft_says_that_it_cannot_hide, .only = SDROB_BACKEND_SOFT) {
    EQUAL(sdrob_hide(map_pages(), SIZE), SDROB_ERR_UNSUPPORTED);
    EQUAL(sdrob_hide_stack(), SDROB_ERR_UNSUPPORTED);
}

static void ignore(int number) {
    (void)number;
}

/* Deeper than the main thread's stack has grown so far. */
__attribute__((noinline)) static void keep_secret_in_frame(void) {
    volatile char frame[MIB];
    frame[0] = 's';
    OK(raise(SIGUSR1));
    ROLLS_BACK(1, read_byte, (void *)frame, SDROB_CAUSE_SEGV);
}

static void *hide_own_stack(void *unused) {
    static __thread char in_thread = 't';
    char above = 'a';
    OK(sdrob_hide_stack());
    CHECK(signal(SIGUSR1, ignore) != SIG_ERR);
    keep_secret_in_frame();
    EQUAL(RUN(1, read_byte, &above), 'a');
    EQUAL(RUN(1, read_byte, &in_thread), 't');
    return unused;
}

TEST(the_main_threads_stack, ON_PKU, .defence = "hiding", .escape = NO_ROLLBACK) {
    hide_own_stack(NULL);
}

TEST(another_threads_stack, ON_PKU, .defence = "hiding", .escape = NO_ROLLBACK) {
    pthread_t thread;
    OK(sdrob_start());
    OK(pthread_create(&thread, NULL, hide_own_stack, NULL));
    OK(pthread_join(thread, NULL));
}

TEST(a_reservation_changes_hands) {
    OK(sdrob_create(1, EXECUTION));
    OK(sdrob_create(2, SDROB_DATA_DOMAIN));
    OK(sdrob_create(3, VAULT));
    char *block = sdrob_reserve(2, SIZE);
    ROLLS_BACK(1, write_byte, block, SDROB_CAUSE_STORE);
    OK(sdrob_transfer(block, 1));
    RUN(1, write_byte, block);
    EQUAL(sdrob_owner(block), 1);
    EQUAL(sdrob_transfer(block, 3), SDROB_ERR_PERMISSION);
    EQUAL(sdrob_transfer(block + 1, 2), SDROB_ERR_CORRUPT);
    EQUAL(sdrob_transfer(NULL, 2), SDROB_ERR_CORRUPT);
    EQUAL(sdrob_transfer(block, 4), SDROB_ERR_UNKNOWN_DOMAIN);
    OK(sdrob_transfer(block, 2));
    ROLLS_BACK(1, write_byte, block, SDROB_CAUSE_STORE);
    EQUAL(*block, 'w');
    OK(sdrob_release(2, block));
}
