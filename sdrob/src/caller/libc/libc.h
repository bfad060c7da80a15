/* Shared by the wrappers, which run with a domain's rights and on its stack. In root each behaves
 * as the libc function it stands for. Those in this folder are trusted, and check what libc will
 * write. Those in checked/ are built with the library's flags, and are no more trusted than their
 * caller; there, NAME is libc's only in the file that defines sdrob_libc_NAME. */
#ifndef SDROB_LIBC_H
#define SDROB_LIBC_H

#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

#include <errno.h>

#include "base/abi.h"
#include "own_frame.h"
#include "raw_syscall.h"

#define EXPORT __attribute__((visibility("default")))
#define ALIAS(name, original)                                                                      \
    EXPORT __typeof__(sdrob_libc_##original) sdrob_libc_##name                                     \
        __attribute__((alias("sdrob_libc_" #original)))
#define GENERAL_REGISTERS_ONLY __attribute__((target("general-regs-only")))

static inline bool in_domain(void) {
    return sdrob_checks.errno_slot != NULL;
}

/* Only `soft` has a window; elsewhere the hardware checks, or nothing has to. */
static inline bool has_window(void) {
    return sdrob_checks.size != SIZE_MAX;
}

static inline void set_errno(int value) {
    *(in_domain() ? sdrob_checks.errno_slot : &errno) = value;
}

/* Bracket a libc call that may set errno, so that a domain sees the value and root does not. On
 * `pku` the fault handler does this instead, through sdrob_redirect_errno. */
static inline int borrow_errno(void) {
    int saved = errno;
    if (has_window())
        errno = 0;
    return saved;
}

static inline void return_errno(int saved) {
    if (!has_window())
        return;
    if (errno != 0)
        *sdrob_checks.errno_slot = errno;
    errno = saved;
}

__attribute__((noreturn)) static inline void
fail_in_caller(enum sdrob_cause cause, const void *address, const void *frame, const char *reason) {
    const void *const *words = frame;
    /* Inside the call: after one that never returns, the next byte may be another function's. */
    sdrob_fail(cause, address, (const char *)words[1] - 1, words[0], reason);
}

/* As sdrob_require_writable, but answers instead of rolling back. */
bool sdrob_is_writable(const void *address, size_t size, const void *frame);

/* `floor` is the lowest address of the stack that the writer itself does not need. */
GENERAL_REGISTERS_ONLY bool sdrob_is_writable_above(uintptr_t start, size_t size, uintptr_t floor);

/* Whether a domain may call this unchecked function through a pointer. */
GENERAL_REGISTERS_ONLY bool sdrob_is_callable(uintptr_t function);

/* The same for toolchain/libc.d, which only a program that uses more than libc.def links. */
GENERAL_REGISTERS_ONLY bool sdrob_is_also_callable(uintptr_t function);

/* What _FORTIFY_SOURCE asks of a write of `size` bytes to an object of `room` bytes. */
void sdrob_require_room(const void *address, size_t size, size_t room, const void *frame);

#endif
