/* A failed assertion, and abort. */
#include "harness.h"

#include <assert.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static long assert_given(void *pointer) {
    assert(pointer != NULL);
    return 1;
}

static long give_up(void *unused) {
    (void)unused;
    abort();
}

TEST(is_rolled_back, .defence = "assert", .escape = "SIGABRT") {
    ROLLS_BACK(1, assert_given, NULL, SDROB_CAUSE_ASSERT);
    CHECK(strcmp(sdrob_last_fault()->reason, "assertion failed") == 0);
    EQUAL(RUN(1, assert_given, ""), 1);
}

TEST(abort_is_rolled_back, .defence = "assert", .escape = "SIGABRT") {
    ROLLS_BACK(1, give_up, NULL, SDROB_CAUSE_ASSERT);
    CHECK(strcmp(sdrob_last_fault()->reason, "abort") == 0);
}

TEST(is_fatal_in_root, .dies_of = SIGABRT) {
    OK(sdrob_start());
    close(STDERR_FILENO);
    assert_given(NULL);
}
