/* Arithmetic on sizes and addresses. */
#ifndef SDROB_RANGES_H
#define SDROB_RANGES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

static inline size_t round_up(size_t size, size_t unit) {
    return (size + unit - 1) & ~(unit - 1);
}

static inline void *as_pointer(long long value) {
    return (void *)value; // NOLINT(performance-no-int-to-ptr): it came through a register
}

static inline bool range_holds(const void *base, size_t length, const void *address, size_t size) {
    uintptr_t offset = (uintptr_t)address - (uintptr_t)base;
    return offset <= length && size <= length - offset;
}

#endif
