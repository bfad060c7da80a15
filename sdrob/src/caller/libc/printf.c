/* Formatting into memory. */
#include "libc.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

int __vsnprintf_chk(char *, size_t, int, size_t, const char *, va_list);
int __vsprintf_chk(char *, int, size_t, const char *, va_list);

/* Errs towards yes: after a malformed conversion such as %5%, no "%%" is trusted to be one. */
static bool has_percent_n(const char *format) {
    bool is_well_formed = true;
    for (const char *at = strchr(format, '%'); at; at = strchr(at, '%')) {
        at++;
        if (*at == '%' && is_well_formed) {
            at++;
            continue;
        }
        while (*at &&
               (strchr("0123456789$#-+ 'I.*hlLqjzZtw", *at) || (*at == 'f' && at[-1] == 'w')))
            at++;
        if (*at == 'n')
            return true;
        is_well_formed &= *at != '%';
    }
    return false;
}

static int print(char *to, size_t size, const char *format, va_list arguments) {
    va_list copy;
    va_copy(copy, arguments);
    int saved = borrow_errno();
    int length = vsnprintf(to, size, format, copy);
    return_errno(saved);
    va_end(copy);
    return length;
}

static bool overlaps(const char *to, size_t size, const char *format) {
    uintptr_t output = (uintptr_t)to, input = (uintptr_t)format;
    return input < output ? output - input <= strlen(format) : input - output < size;
}

static int print_in_domain(char *to, size_t size, const char *format, va_list arguments,
                           const void *frame) {
    if (strchr(format, 'n') && has_percent_n(format))
        fail_in_caller(SDROB_CAUSE_STORE, NULL, frame, "%n in a format");
    /* Only what is really written must be writable, as on `pku`. */
    if (size > INT_MAX || !sdrob_is_writable(to, size, frame) || overlaps(to, size, format)) {
        int length = print(NULL, 0, format, arguments);
        if (length < 0)
            return length;
        size = size > (size_t)length ? (size_t)length + 1 : size;
        sdrob_require_writable(to, size, frame);
        /* The output could otherwise put a %n into the format. */
        if (size > 0 && overlaps(to, size, format))
            fail_in_caller(SDROB_CAUSE_STORE, to, frame, "output overlaps its format");
    }
    return print(to, size, format, arguments);
}

static int bounded(char *to, size_t size, int flag, size_t room, const char *format,
                   va_list arguments, const void *frame) {
    sdrob_require_room(to, size, room, frame);
    if (in_domain())
        return print_in_domain(to, size, format, arguments, frame);
    return __vsnprintf_chk(to, size, flag, room, format, arguments);
}

/* From glibc 2.37, snprintf with a size of SIZE_MAX drops the last character, so it cannot stand in
 * for sprintf. A domain's call has its size cut to the real length first. */
static int unbounded(char *to, int flag, size_t room, const char *format, va_list arguments,
                     const void *frame) {
    if (!in_domain())
        return room == SIZE_MAX && flag == 0 ? vsprintf(to, format, arguments)
                                             : __vsprintf_chk(to, flag, room, format, arguments);
    int length = print_in_domain(to, room, format, arguments, frame);
    if (length >= 0)
        sdrob_require_room(to, (size_t)length + 1, room, frame);
    return length;
}

EXPORT int sdrob_libc_vsnprintf(char *to, size_t size, const char *format, va_list arguments) {
    return bounded(to, size, 0, SIZE_MAX, format, arguments, FRAME);
}

EXPORT int sdrob_libc_vsprintf(char *to, const char *format, va_list arguments) {
    return unbounded(to, 0, SIZE_MAX, format, arguments, FRAME);
}

EXPORT int sdrob_libc___vsnprintf_chk(char *to, size_t size, int flag, size_t room,
                                      const char *format, va_list arguments) {
    return bounded(to, size, flag, room, format, arguments, FRAME);
}

EXPORT int sdrob_libc___vsprintf_chk(char *to, int flag, size_t room, const char *format,
                                     va_list arguments) {
    return unbounded(to, flag, room, format, arguments, FRAME);
}

EXPORT int sdrob_libc_snprintf(char *to, size_t size, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int length = bounded(to, size, 0, SIZE_MAX, format, arguments, FRAME);
    va_end(arguments);
    return length;
}

EXPORT int sdrob_libc_sprintf(char *to, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int length = unbounded(to, 0, SIZE_MAX, format, arguments, FRAME);
    va_end(arguments);
    return length;
}

EXPORT int sdrob_libc___snprintf_chk(char *to, size_t size, int flag, size_t room,
                                     const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int length = bounded(to, size, flag, room, format, arguments, FRAME);
    va_end(arguments);
    return length;
}

EXPORT int sdrob_libc___sprintf_chk(char *to, int flag, size_t room, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int length = unbounded(to, flag, room, format, arguments, FRAME);
    va_end(arguments);
    return length;
}
