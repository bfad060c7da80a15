#include "../cases.h"

#include <complex.h>
#include <fenv.h>
#include <math.h>

/* Directly, and through a pointer. */
#define TRY(type, function, ...)                                                                   \
    do {                                                                                           \
        errno = 0;                                                                                 \
        type direct = OPAQUE(function(__VA_ARGS__));                                               \
        type indirect = OPAQUE(&function)(__VA_ARGS__);                                            \
        int failure = errno;                                                                       \
        SAY(#function " %La %La %d", (long double)direct, (long double)indirect, failure);         \
    } while (0)
#define ALL(name, ...)                                                                             \
    TRY(float, name##f, __VA_ARGS__);                                                              \
    TRY(double, name, __VA_ARGS__);                                                                \
    TRY(long double, name##l, __VA_ARGS__)

/* One number is in the domain of most, and the other overflows or is outside it. */
#define FUNCTION(name, ...)                                                                        \
    SAME(name##_in_each_precision) {                                                               \
        static const float numbers[] = {0.75F, -1e5F};                                             \
        for (int i = 0; i < 2; i++) {                                                              \
            float x = OPAQUE(numbers[i]);                                                          \
            ALL(name, __VA_ARGS__);                                                                \
        }                                                                                          \
    }
FUNCTION(acos, x)
FUNCTION(acosh, x)
FUNCTION(atan, x)
FUNCTION(cbrt, x)
FUNCTION(cosh, x)
FUNCTION(erfc, x)
FUNCTION(exp, x)
FUNCTION(exp10, x)
FUNCTION(floor, x)
FUNCTION(lgamma, x)
FUNCTION(log, x)
FUNCTION(log1p, x)
FUNCTION(sin, x)
FUNCTION(sqrt, x)
FUNCTION(tgamma, x)
FUNCTION(y1, x)
FUNCTION(pow, x, 0.5F)
FUNCTION(fmod, 3, x - 0.75F)
FUNCTION(ldexp, x, 1 << 20)
FUNCTION(jn, 2, x)

SAME(results_through_pointers) {
    double x = OPAQUE(2.75), whole;
    float sine, cosine;
    int number;
    SAY("%a %a", sin(x), cos(x));
    sincosf((float)x, &sine, &cosine);
    SAY("%a %a", sine, cosine);
    SAY("%a", modf(x, &whole));
    SAY("%La", frexpl(x, &number));
    SAY("%a %d", whole, number);
    SAY("%a", remquo(x, 0.5, &number) + lgamma_r(-x, &number));
    SAY("%d", number);
}

SAME(what_compilers_call) {
    double complex z = OPAQUE(1.5) + 2 * I;
    unsigned __int128 big = (unsigned __int128)OPAQUE(12345) << 90, small = OPAQUE(1000003);
    __int128 negative = -(__int128)big, divisor = (__int128)small;
    SAY("%a %a", cabs(cexp(z) * z / csqrt(z)), __builtin_powi(creal(z), OPAQUE(5)));
    SAY("%lx %lx", (long)(big / small), (long)(big % small));
    SAY("%lx %lx %a", (long)(negative / divisor), (long)(negative % divisor), (float)negative);
}

SAME(floating_point_environment) {
    fenv_t saved;
    feholdexcept(&saved);
    fesetround(FE_UPWARD);
    SAY("%a", OPAQUE(rint(OPAQUE(0.25))));
    feraiseexcept(FE_INVALID);
    SAY("%d", fetestexcept(FE_INVALID) != 0);
    fesetenv(&saved);
    SAY("%d", fegetround() == FE_TONEAREST);
}

STRAYS(sincos, (OPAQUE(&sincos)(1, &(double){0}, victim), 0));
STRAYS(remquo, OPAQUE (&remquo)(7, 2, victim));
STRAYS(frexpf, OPAQUE (&frexpf)(7, victim));
STRAYS(fegetenv, fegetenv(victim));
