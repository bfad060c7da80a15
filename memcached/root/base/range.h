#ifndef RANGE_H
#define RANGE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

static inline bool within(const void *address, size_t size, const void *base, size_t capacity) {
    size_t offset = (uintptr_t)address - (uintptr_t)base;
    return offset <= capacity && size <= capacity - offset;
}

#endif
