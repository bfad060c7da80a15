/* AArch64's types and constants for arch/arch.h. */
#ifndef SDROB_CPU_H
#define SDROB_CPU_H

#include <stdint.h>

#include "layout.h"

/* Linux gives higher addresses only to a program that asks for them. */
#define ADDRESS_BITS 48
#define HAS_SYSCALL_DISPATCH false

/* What a call out of a domain leaves just below root_sp. Neither fp nor sp is trusted. */
struct callout {
    char *fp;
    const void *pc;
    void *self, *checks; /* the addresses of the two thread-locals */
    char *sp;
    char *padding;
};

/* sigreturn itself goes back into a domain, so there is nothing to keep. */
struct continuation {
    char unused;
};

/* Only `pku` saves these. */
struct float_modes {
    char unused;
};

/* A return address as a frame record holds it, which may be signed. */
static inline const void *plain_return_address(const void *saved) {
    register const void *link __asm__("x30") = saved;
    __asm__("hint 7" : "+r"(link)); /* xpaclri */
    return link;
}

#endif
