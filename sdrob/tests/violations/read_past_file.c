/* A read of a mapping past the end of its file. */
#include "harness.h"

#include <sys/mman.h>

TEST(is_rolled_back, .defence = "faults", .escape = "SIGBUS") {
    void *page = mmap(NULL, 4096, PROT_READ, MAP_SHARED, memfd_create("empty", 0), 0);
    CHECK(page != MAP_FAILED);
    ROLLS_BACK(1, read_byte, page, SDROB_CAUSE_BUS);
}
