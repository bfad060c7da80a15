/* A write to libc's heap. */
#include "harness.h"

#include <stdlib.h>

TEST(is_rolled_back, .defence = "isolation", .escape = NO_ROLLBACK) {
    char *target = calloc(1, 64);
    ROLLS_BACK(1, write_byte, target, SDROB_CAUSE_STORE);
    EQUAL(*target, 0);
}
