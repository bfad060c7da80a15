#include "pku/call_site.h"

#include <string.h>

#include "base/ranges.h"

/* From checked code's load of the target to the end of its call, with a check in between. */
#define LONGEST_CHECKED_CALL 48

/* If the code at `at` is that opcode and a 32-bit displacement, where the latter leads. */
static const char *follow(const char *at, const char *opcode, const char *base, size_t size) {
    int32_t distance;
    size_t length = strlen(opcode);
    if (!range_holds(base, size, at, length + sizeof distance) || memcmp(at, opcode, length) != 0)
        return NULL;
    memcpy(&distance, at + length, sizeof distance);
    return at + length + sizeof distance + distance;
}

const void *rob_slot_called_before(const void *return_address, const char *base, size_t size) {
    static const char *const jumps[] = {"\xff\x25", "\xf3\x0f\x1e\xfa\xff\x25",
                                        "\xf3\x0f\x1e\xfa\xf2\xff\x25"};
    const char *end = return_address;
    const char *slot = follow(end - 6, "\xff\x15", base, size);
    const char *plt_entry = follow(end - 5, "\xe8", base, size);
    for (size_t i = 0; slot == NULL && plt_entry != NULL && i < COUNT(jumps); i++)
        slot = follow(plt_entry, jumps[i], base, size);
    if (slot != NULL || !range_holds(base, size, end - 3, 3) ||
        memcmp(end - 3, "\x41\xff\xd3", 3) != 0)
        return slot;
    for (size_t back = 10; slot == NULL && back <= LONGEST_CHECKED_CALL; back++)
        slot = follow(end - back, "\x4c\x8b\x1d", base, size);
    return slot;
}
