/* A read of unmapped memory. */
#include "harness.h"

TEST(is_rolled_back, .defence = "faults", .escape = "SIGSEGV") {
    ROLLS_BACK(1, read_byte, NULL, SDROB_CAUSE_SEGV);
}

TEST(non_canonical_is_rolled_back, .defence = "faults", .escape = "SIGSEGV") {
    ROLLS_BACK(1, read_byte, (void *)0x4141414141414141, SDROB_CAUSE_SEGV);
}
