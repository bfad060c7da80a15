/* Formatting into memory. */
#include "libc.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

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

static int print_checked(char *to, size_t size, const char *format, va_list arguments,
                         const void *frame) {
    if (!in_domain())
        return vsnprintf(to, size, format, arguments);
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

EXPORT int sdrob_libc_vsnprintf(char *to, size_t size, const char *format, va_list arguments) {
    return print_checked(to, size, format, arguments, FRAME);
}

EXPORT int sdrob_libc_snprintf(char *to, size_t size, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int length = print_checked(to, size, format, arguments, FRAME);
    va_end(arguments);
    return length;
}
