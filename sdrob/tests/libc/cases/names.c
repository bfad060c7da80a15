/* What a domain cannot do rolls back with the function's name. */
#include "../cases.h"

#include <pwd.h>
#include <stdlib.h>

#define REFUSED(name, call) ROLLS_BACK(name##_is_named, "control_flow store", #name, call)

REFUSED(getpwnam, (void)OPAQUE(getpwnam("root")));
REFUSED(fgetc, (void)OPAQUE(fgetc(stdin)));
REFUSED(setenv, (void)OPAQUE(setenv("NAME", "value", 1)));
REFUSED(exit, exit(OPAQUE(3)));
REFUSED(fputc, (void)OPAQUE(fputc('x', stdin)));
