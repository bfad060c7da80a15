/* The functions of libm that set errno or write through a pointer. */
#include "wrap.h"

#include <fenv.h>
#include <math.h>

#define OF_ONE(type, name) SETS_ERRNO(type, name, (type x), (x))
#define OF_TWO(type, name) SETS_ERRNO(type, name, (type x, type y), (x, y))

/* lgamma also writes the global signgam, which a domain's call leaves alone. */
#define OTHERS(type, suffix)                                                                       \
    SETS_ERRNO(int, ilogb##suffix, (type x), (x))                                                  \
    SETS_ERRNO(type, jn##suffix, (int order, type x), (order, x))                                  \
    SETS_ERRNO(type, yn##suffix, (int order, type x), (order, x))                                  \
    SETS_ERRNO(type, scalbln##suffix, (type x, long power), (x, power))                            \
    SETS_ERRNO(type, nexttoward##suffix, (type x, long double y), (x, y))                          \
    WRITES(type, remquo##suffix, (type x, type y, int *low), (x, y, low), low, sizeof *low)        \
    WRITES(type, lgamma##suffix##_r, (type x, int *sign), (x, sign), sign, sizeof *sign)           \
    EXPORT type sdrob_libc_lgamma##suffix(type x) {                                                \
        int saved = borrow_errno(), sign;                                                          \
        type result = in_domain() ? lgamma##suffix##_r(x, &sign) : lgamma##suffix(x);              \
        return_errno(saved);                                                                       \
        return result;                                                                             \
    }                                                                                              \
    EXPORT void sdrob_libc_sincos##suffix(type x, type *sine, type *cosine) {                      \
        sdrob_require_writable(sine, sizeof *sine, FRAME);                                         \
        sdrob_require_writable(cosine, sizeof *cosine, FRAME);                                     \
        int saved = borrow_errno();                                                                \
        sincos##suffix(x, sine, cosine);                                                           \
        return_errno(saved);                                                                       \
    }

#define UNARY(name) OF_ONE(float, name##f) OF_ONE(double, name) OF_ONE(long double, name##l)
#define BINARY(name) OF_TWO(float, name##f) OF_TWO(double, name) OF_TWO(long double, name##l)

UNARY(acos)
UNARY(asin)
UNARY(cos)
UNARY(sin)
UNARY(tan)
UNARY(acosh)
UNARY(atanh)
UNARY(cosh)
UNARY(sinh)
UNARY(exp)
UNARY(exp2)
UNARY(exp10)
UNARY(expm1)
UNARY(log)
UNARY(log10)
UNARY(log1p)
UNARY(log2)
UNARY(sqrt)
UNARY(erfc)
UNARY(tgamma)
UNARY(j0)
UNARY(j1)
UNARY(y0)
UNARY(y1)
BINARY(atan2)
BINARY(hypot)
BINARY(pow)
BINARY(fmod)
BINARY(remainder)
BINARY(fdim)
BINARY(nextafter)
OTHERS(float, f)
OTHERS(double, )
OTHERS(long double, l)

WRITES(int, fegetenv, (fenv_t * to), (to), to, sizeof *to)
WRITES(int, feholdexcept, (fenv_t * to), (to), to, sizeof *to)
WRITES(int, fegetexceptflag, (fexcept_t * to, int which), (to, which), to, sizeof *to)
