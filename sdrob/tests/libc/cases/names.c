/* What a domain cannot do rolls back with the function's name. */
#include "../cases.h"

#include <regex.h>
#include <stdlib.h>

#define REFUSED(name, call) ROLLS_BACK(name##_is_named, "control_flow store", #name, call)

REFUSED(regcomp, (void)OPAQUE(regcomp(&(regex_t){0}, "a", 0)));
REFUSED(fgetc, (void)OPAQUE(fgetc(stdin)));
REFUSED(setenv, (void)OPAQUE(setenv("NAME", "value", 1)));
REFUSED(exit, exit(OPAQUE(3)));
REFUSED(fputc, (void)OPAQUE(fputc('x', stdin)));
