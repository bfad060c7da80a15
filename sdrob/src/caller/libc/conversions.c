/* Conversions that write through a pointer, beyond those of numbers.c. */
#include "primitives.h"
#include "wrap.h"

#include <arpa/inet.h>
#include <locale.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

#define READS_NUMBER(type, name, character)                                                        \
    WRITES(type, name, (const character *text, character **end), (text, end), end, sizeof *end)
READS_NUMBER(float, strtof, char)
READS_NUMBER(long double, strtold, char)
READS_NUMBER(float, wcstof, wchar_t)
READS_NUMBER(double, wcstod, wchar_t)
READS_NUMBER(long double, wcstold, wchar_t)

SETS_ERRNO(int, atoi, (const char *text), (text))
SETS_ERRNO(long, atol, (const char *text), (text))
SETS_ERRNO(double, atof, (const char *text), (text))
ALIAS(atoll, atol);

/* As in numbers.c, each dialect has its own. */
typedef long integer_reader(const wchar_t *text, wchar_t **end, int base);
#define READS_INTEGER(name, as_long_long, as_intmax)                                               \
    integer_reader exact_##name __asm__(#name);                                                    \
    EXPORT long sdrob_libc_##name(const wchar_t *text, wchar_t **end, int base) {                  \
        require_if_given(end, sizeof *end, FRAME);                                                 \
        int saved = borrow_errno();                                                                \
        long result = exact_##name(text, end, base);                                               \
        return_errno(saved);                                                                       \
        return result;                                                                             \
    }                                                                                              \
    ALIAS(as_long_long, name);                                                                     \
    ALIAS(as_intmax, name)
READS_INTEGER(wcstol, wcstoll, wcstoimax);
READS_INTEGER(wcstoul, wcstoull, wcstoumax);
#if __GLIBC_PREREQ(2, 38)
READS_INTEGER(__isoc23_wcstol, __isoc23_wcstoll, __isoc23_wcstoimax);
READS_INTEGER(__isoc23_wcstoul, __isoc23_wcstoull, __isoc23_wcstoumax);
#endif

/* For these arguments glibc returns a constant, and writes nothing. */
locale_t sdrob_c_locale(void) {
    return newlocale(LC_ALL_MASK, "C", (locale_t)0);
}

/* libc trusts a locale's tables, so on `soft` it gets none that the domain could have made up. */
static locale_t known(locale_t locale, const void *frame) {
    if (has_window() && locale != sdrob_c_locale())
        fail_in_caller(SDROB_CAUSE_CONTROL_FLOW, locale, frame, "strtod_l with a locale but C");
    return locale;
}

#define READS_IN_LOCALE(type, name)                                                                \
    WRITES(type, name, (const char *text, char **end, locale_t locale),                            \
           (text, end, known(locale, FRAME)), end, sizeof *end)
READS_IN_LOCALE(float, strtof_l)
READS_IN_LOCALE(double, strtod_l)
READS_IN_LOCALE(long double, strtold_l)

WRITES(size_t, strxfrm, (char *to, const char *from, size_t size), (to, from, size), to, size)
WRITES(size_t, wcsxfrm, (wchar_t * to, const wchar_t *from, size_t size), (to, from, size), to,
       wide_bytes(size))
WRITES(int, rand_r, (unsigned *seed), (seed), seed, sizeof *seed)
WRITES(int, inet_pton, (int family, const char *text, void *to), (family, text, to), to,
       family == AF_INET ? sizeof(struct in_addr) : sizeof(struct in6_addr))
WRITES(const char *, inet_ntop, (int family, const void *from, char *to, socklen_t size),
       (family, from, to, size), to, size)

/* These are in libc as well as in libm, so a program may use them without the latter. */
#define SPLITS_AND_SCALES(type, suffix)                                                            \
    WRITES(type, frexp##suffix, (type x, int *power), (x, power), power, sizeof *power)            \
    WRITES(type, modf##suffix, (type x, type * whole), (x, whole), whole, sizeof *whole)           \
    SETS_ERRNO(type, ldexp##suffix, (type x, int power), (x, power))                               \
    SETS_ERRNO(type, scalbn##suffix, (type x, int power), (x, power))
SPLITS_AND_SCALES(float, f)
SPLITS_AND_SCALES(double, )
SPLITS_AND_SCALES(long double, l)
