/* Root's check of the addresses that a domain returns. */
#include "harness.h"

#include <string.h>

static long address_in_stack(void *unused) {
    (void)unused;
    return (long)__builtin_frame_address(0);
}

static long ask_from_inside(void *block) {
    return sdrob_owns(1, block, 1);
}

TEST(only_the_domains_lasting_memory_passes) {
    OK(sdrob_create(1, EXECUTION));
    OK(sdrob_create(2, EXECUTION));
    OK(sdrob_create(3, VAULT));
    char *block = (char *)RUN(1, allocate, (void *)100);
    char *far = (char *)RUN(1, allocate, (void *)(100 * MIB));
    CHECK(sdrob_owns(1, block, 100) && sdrob_owns(1, block, 0) && sdrob_owns(1, far, 100 * MIB));
    CHECK(!sdrob_owns(1, block, 17 * MIB) && !sdrob_owns(1, block, SIZE_MAX));
    CHECK(!sdrob_owns(1, NULL, 0) && !sdrob_owns(1, "root's", 1) && !sdrob_owns(1, (void *)-1, 2));
    CHECK(!sdrob_owns(1, (void *)RUN(1, address_in_stack, NULL), 1));
    CHECK(!sdrob_owns(1, sdrob_last_fault(), 1));
    CHECK(!sdrob_owns(2, block, 1) && !sdrob_owns(9, block, 1) && !sdrob_owns(0, block, 1));
    CHECK(!sdrob_owns(3, (void *)RUN(3, allocate, (void *)1), 1));
    EQUAL(RUN(1, ask_from_inside, block), false);
    ROLLS_BACK(1, read_byte, NULL, SDROB_CAUSE_SEGV);
    CHECK(!sdrob_owns(1, far, 1));
}

TEST(a_string_must_end_in_the_domain) {
    const size_t size = 64 * KIB;
    OK(sdrob_create(1, SDROB_DATA_DOMAIN));
    char *text = memset(sdrob_reserve(1, size), 'x', size);
    CHECK(!sdrob_owns_string(1, text) && !sdrob_owns_string(1, NULL));
    text[size - 1] = '\0';
    CHECK(sdrob_owns_string(1, text) && sdrob_owns_string(1, text + size - 1));
    CHECK(sdrob_owns(1, text, size) && !sdrob_owns(1, text, size + 1));
}
