/* The ways in which C code gives up. In a domain they roll back. */
#include "libc.h"

#include <stdlib.h>

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): glibc's names */
void __assert_fail(const char *, const char *, unsigned, const char *) __attribute__((noreturn));
void __stack_chk_fail(void) __attribute__((noreturn));
void __chk_fail(void) __attribute__((noreturn));
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

/* The reason is not the assertion's text: root reads it later, and must not follow a pointer that
 * came from the domain. */
EXPORT void sdrob_libc___assert_fail(const char *assertion, const char *file, unsigned line,
                                     const char *function) {
    if (in_domain())
        fail_in_caller(SDROB_CAUSE_ASSERT, NULL, FRAME, "assertion failed");
    __assert_fail(assertion, file, line, function);
}

EXPORT void sdrob_libc_abort(void) {
    if (in_domain())
        fail_in_caller(SDROB_CAUSE_ASSERT, NULL, FRAME, "abort");
    abort();
}

EXPORT void sdrob_libc___stack_chk_fail(void) {
    if (in_domain())
        fail_in_caller(SDROB_CAUSE_CANARY, NULL, FRAME, "stack canary overwritten");
    __stack_chk_fail();
}

void sdrob_require_room(const void *address, size_t size, size_t room, const void *frame) {
    if (size <= room)
        return;
    if (in_domain())
        fail_in_caller(SDROB_CAUSE_STORE, address, frame, "write past the end of an object");
    __chk_fail();
}
