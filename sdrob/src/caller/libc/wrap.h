/* For the trusted wrappers of toolchain/libc.d, most of which only check and call. */
#ifndef SDROB_LIBC_WRAP_H
#define SDROB_LIBC_WRAP_H

#include "libc.h"

/* A program that links one of them can call it through a pointer. */
__attribute__((used)) static bool (*const linked_too)(uintptr_t) = sdrob_is_also_callable;

/* Defines the wrapper of a function that writes only errno and, unless `target` is NULL, at most
 * `size` bytes there. */
#define WRITES(type, name, parameters, arguments, target, size)                                    \
    EXPORT type sdrob_libc_##name parameters {                                                     \
        require_if_given(target, size, FRAME);                                                     \
        int saved = borrow_errno();                                                                \
        type result = name arguments;                                                              \
        return_errno(saved);                                                                       \
        return result;                                                                             \
    }
#define SETS_ERRNO(type, name, parameters, arguments)                                              \
    WRITES(type, name, parameters, arguments, NULL, 0)

static inline void require_if_given(const void *address, size_t size, const void *frame) {
    if (address)
        sdrob_require_writable(address, size, frame);
}

/* The bytes in that many wide characters, or SIZE_MAX. */
static inline size_t wide_bytes(size_t count) {
    return count > SIZE_MAX / sizeof(wchar_t) ? SIZE_MAX : count * sizeof(wchar_t);
}

#endif
