/* Whether the running code may write a range. */
#include "libc.h"

GENERAL_REGISTERS_ONLY bool sdrob_is_writable_above(uintptr_t start, size_t size, uintptr_t floor) {
    if (size == 0 || sdrob_checks.size == SIZE_MAX)
        return true;
    size_t offset = start - sdrob_checks.low;
    if (offset < sdrob_checks.size)
        return start >= floor && size <= sdrob_checks.size - offset;
    return size <= UINTPTR_MAX - start && sdrob_may_write((const void *)start, size);
}

bool sdrob_is_writable(const void *address, size_t size, const void *frame) {
    return sdrob_is_writable_above((uintptr_t)address, size, frame_end(frame));
}

void sdrob_require_writable(const void *address, size_t size, const void *frame) {
    if (!sdrob_is_writable(address, size, frame))
        fail_in_caller(SDROB_CAUSE_STORE, address, frame, "library call writes outside the domain");
}
