/* Continues callable.c with toolchain/libc.d. Checked wrappers would not need to be here, since
 * they carry the mark. */
#include "libc.h"

#define LISTED(name, symbol) void listed_##name(void) __asm__(symbol) __attribute__((weak));
#define READS(name) LISTED(name, #name)
#define COMPUTES(name) LISTED(name, #name)
#define WRAPPED(name) LISTED(name, "sdrob_libc_" #name)
#include "lists.h"
#undef LISTED

#define LISTED(name, symbol) listed_##name,
static void (*const callable[])(void) = {
#include "lists.h"
};

GENERAL_REGISTERS_ONLY bool sdrob_is_also_callable(uintptr_t function) {
    for (size_t i = 0; i < sizeof callable / sizeof *callable; i++)
        if ((uintptr_t)callable[i] == function)
            return function != 0;
    return false;
}
