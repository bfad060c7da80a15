/* A double free, and a free of root's memory. */
#include "harness.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void (*volatile release)(void *) = free;

static long free_twice(void *unused) {
    (void)unused;
    void *block = malloc(100);
    release(block);
    release(block);
    return 0;
}

static long free_argument(void *block) {
    release(block);
    return 0;
}

TEST(a_second_free_is_rolled_back, .defence = "assert", .escape = "SIGABRT") {
    ROLLS_BACK(1, free_twice, NULL, SDROB_CAUSE_ASSERT);
    CHECK(strcmp(sdrob_last_fault()->reason, "damaged heap or invalid free") == 0);
    EQUAL(RUN(1, free_argument, sdrob_malloc(1, 100)), 0);
}

TEST(a_free_of_roots_block_is_rolled_back, .defence = "store", .escape = "SIGABRT") {
    void *block = malloc(100);
    ROLLS_BACK(1, free_argument, block, SDROB_CAUSE_STORE);
    CHECK(strcmp(sdrob_last_fault()->reason, "free of memory outside the domain") == 0);
    free_argument(block); /* libc would notice if it were free already */
}

TEST(a_second_free_is_fatal_in_root, .dies_of = SIGABRT) {
    OK(sdrob_start());
    close(STDERR_FILENO);
    free_twice(NULL);
}
