/* An integer division by zero. */
#include "harness.h"

TEST(is_rolled_back, .defence = "faults", .escape = DIVISION_ESCAPE) {
    ROLLS_BACK(1, divide_by_zero, NULL, DIVISION_CAUSE);
}
