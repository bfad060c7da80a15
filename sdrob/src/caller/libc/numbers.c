/* Conversions, which write through a pointer argument and to errno. */
#include "libc.h"

#include <stdlib.h>

/* Checks the pointer through which libc will report the end, and borrows errno. */
static int prepare(char **end, const void *frame) {
    if (end)
        sdrob_require_writable(end, sizeof *end, frame);
    return borrow_errno();
}

/* Parsers mostly meet a few plain digits, which need no locale and cannot set errno. */
static inline bool read_short_decimal(const char *text, char **end, long *value,
                                      const void *frame) {
    enum {
        MOST_DIGITS = 18
    };
    const char *at = text;
    for (*value = 0; *at >= '0' && *at <= '9'; at++) {
        if (at - text == MOST_DIGITS)
            return false;
        *value = *value * 10 + (*at - '0');
    }
    if (at != text && end) {
        sdrob_require_writable(end, sizeof *end, frame);
        *end = (char *)at;
    }
    return at != text;
}

/* From glibc 2.38, headers choose between two versions of each conversion to an integer: C23's also
 * reads "0b101". These names reach one version whatever this file's headers chose. */
typedef long integer_reader(const char *text, char **end, int base);
integer_reader c99_strtol __asm__("strtol"), c99_strtoul __asm__("strtoul");
__attribute__((weak)) integer_reader c23_strtol __asm__("__isoc23_strtol");
__attribute__((weak)) integer_reader c23_strtoul __asm__("__isoc23_strtoul");

static inline long read_integer(integer_reader *reader, const char *text, char **end, int base,
                                const void *frame) {
    long value;
    if (base == 10 && read_short_decimal(text, end, &value, frame))
        return value;
    int saved = prepare(end, frame);
    value = reader(text, end, base);
    return_errno(saved);
    return value;
}

EXPORT long sdrob_libc_strtol(const char *text, char **end, int base) {
    return read_integer(c99_strtol, text, end, base, FRAME);
}

EXPORT long sdrob_libc_strtoul(const char *text, char **end, int base) {
    return read_integer(c99_strtoul, text, end, base, FRAME);
}

EXPORT long sdrob_libc___isoc23_strtol(const char *text, char **end, int base) {
    return read_integer(c23_strtol ? c23_strtol : c99_strtol, text, end, base, FRAME);
}

EXPORT long sdrob_libc___isoc23_strtoul(const char *text, char **end, int base) {
    return read_integer(c23_strtoul ? c23_strtoul : c99_strtoul, text, end, base, FRAME);
}

EXPORT double sdrob_libc_strtod(const char *text, char **end) {
    int saved = prepare(end, FRAME);
    double value = strtod(text, end);
    return_errno(saved);
    return value;
}

/* All of these are 64 bits wide. */
ALIAS(strtoll, strtol);
ALIAS(strtoimax, strtol);
ALIAS(strtoull, strtoul);
ALIAS(strtoumax, strtoul);
ALIAS(__isoc23_strtoll, __isoc23_strtol);
ALIAS(__isoc23_strtoimax, __isoc23_strtol);
ALIAS(__isoc23_strtoull, __isoc23_strtoul);
ALIAS(__isoc23_strtoumax, __isoc23_strtoul);
