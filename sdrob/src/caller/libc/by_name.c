/* Wrappers by name, for binding a library that was built without the flags. */
#include "libc.h"

#include <string.h>

#define ONLY_WHAT_PKU_NEEDS
#define READS(name)
#define WRAPPED(name) void wrapper_##name(void) __asm__("sdrob_libc_" #name);
#include "../toolchain/libc.def"
#include "lists.h"
#undef WRAPPED

#define WRAPPED(name) {#name, wrapper_##name},
static const struct {
    const char *name;
    void (*function)(void);
} wrappers[] = {
#include "../toolchain/libc.def"
#include "lists.h"
};

void *sdrob_wrapper_for(const char *name) {
    /* The protection keys check these at no cost. */
    if (strcmp(name, "memcpy") == 0 || strcmp(name, "memmove") == 0 || strcmp(name, "memset") == 0)
        return NULL;
    for (size_t i = 0; i < sizeof wrappers / sizeof *wrappers; i++)
        if (strcmp(wrappers[i].name, name) == 0)
            return (void *)wrappers[i].function;
    return NULL;
}
