/* Conversions, which write through a pointer argument and to errno. */
#include "libc.h"

#include <math.h>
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

EXPORT long sdrob_libc_strtol(const char *text, char **end, int base) {
    long value;
    if (base == 10 && read_short_decimal(text, end, &value, FRAME))
        return value;
    int saved = prepare(end, FRAME);
    value = strtol(text, end, base);
    return_errno(saved);
    return value;
}

EXPORT unsigned long sdrob_libc_strtoul(const char *text, char **end, int base) {
    long digits;
    if (base == 10 && read_short_decimal(text, end, &digits, FRAME))
        return (unsigned long)digits;
    int saved = prepare(end, FRAME);
    unsigned long value = strtoul(text, end, base);
    return_errno(saved);
    return value;
}

EXPORT double sdrob_libc_strtod(const char *text, char **end) {
    int saved = prepare(end, FRAME);
    double value = strtod(text, end);
    return_errno(saved);
    return value;
}

EXPORT float sdrob_libc_strtof(const char *text, char **end) {
    int saved = prepare(end, FRAME);
    float value = strtof(text, end);
    return_errno(saved);
    return value;
}

EXPORT long double sdrob_libc_strtold(const char *text, char **end) {
    int saved = prepare(end, FRAME);
    long double value = strtold(text, end);
    return_errno(saved);
    return value;
}

/* All of these are 64 bits wide. From glibc 2.38, headers may choose the C23 names; they get the
 * version that this file was compiled against, which is then the C23 one. */
#define ALIAS(name, original)                                                                      \
    EXPORT __typeof__(sdrob_libc_##original) sdrob_libc_##name                                     \
        __attribute__((alias("sdrob_libc_" #original)))
ALIAS(strtoll, strtol);
ALIAS(strtoimax, strtol);
ALIAS(__isoc23_strtol, strtol);
ALIAS(__isoc23_strtoll, strtol);
ALIAS(__isoc23_strtoimax, strtol);
ALIAS(strtoull, strtoul);
ALIAS(strtoumax, strtoul);
ALIAS(__isoc23_strtoul, strtoul);
ALIAS(__isoc23_strtoull, strtoul);
ALIAS(__isoc23_strtoumax, strtoul);

EXPORT long sdrob_libc_atol(const char *text) {
    return sdrob_libc_strtol(text, NULL, 10);
}

ALIAS(atoll, atol);

EXPORT int sdrob_libc_atoi(const char *text) {
    return (int)sdrob_libc_strtol(text, NULL, 10);
}

EXPORT double sdrob_libc_atof(const char *text) {
    return sdrob_libc_strtod(text, NULL);
}

EXPORT double sdrob_libc_frexp(double value, int *exponent) {
    sdrob_require_writable(exponent, sizeof *exponent, FRAME);
    return frexp(value, exponent);
}

EXPORT double sdrob_libc_modf(double value, double *whole) {
    sdrob_require_writable(whole, sizeof *whole, FRAME);
    return modf(value, whole);
}
