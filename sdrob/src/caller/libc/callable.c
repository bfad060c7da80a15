/* The unchecked functions that a domain may call through a pointer. The wrappers are named weakly,
 * so that a program links only those that it uses. */
#include "libc.h"

#pragma weak sdrob_is_also_callable

#define READS(name) void listed_##name(void) __asm__(#name);
#define WRAPPED(name) void listed_##name(void) __asm__("sdrob_libc_" #name) __attribute__((weak));
#include "../toolchain/libc.def"
#undef READS
#undef WRAPPED

#define READS(name) listed_##name,
#define WRAPPED(name) listed_##name,
static void (*const callable[])(void) = {
#include "../toolchain/libc.def"
};

GENERAL_REGISTERS_ONLY bool sdrob_is_callable(uintptr_t function) {
    for (size_t i = 0; i < sizeof callable / sizeof *callable; i++)
        if ((uintptr_t)callable[i] == function)
            return function != 0;
    return sdrob_is_also_callable && sdrob_is_also_callable(function);
}
