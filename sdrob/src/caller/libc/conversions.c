/* The conversions that the server does not use. */
#include "wrap.h"

#include <math.h>
#include <stdlib.h>

WRITES(float, strtof, (const char *text, char **end), (text, end), end, sizeof *end)
WRITES(long double, strtold, (const char *text, char **end), (text, end), end, sizeof *end)
SETS_ERRNO(int, atoi, (const char *text), (text))
SETS_ERRNO(long, atol, (const char *text), (text))
SETS_ERRNO(double, atof, (const char *text), (text))
ALIAS(atoll, atol);

WRITES(double, frexp, (double x, int *exponent), (x, exponent), exponent, sizeof *exponent)
WRITES(double, modf, (double x, double *whole), (x, whole), whole, sizeof *whole)
