/* x86-64's types and constants for arch/arch.h. */
#ifndef SDROB_CPU_H
#define SDROB_CPU_H

#include <stdint.h>

#include "layout.h"

#define ADDRESS_BITS 47
#define HAS_SYSCALL_DISPATCH true

/* What a call out of a domain leaves just below root_sp. None of it is trusted. */
struct callout {
    char *padding;
    char *fp;
    const void *pc; /* NULL on pku */
    char *sp;       /* at the return address */
};

/* What rob_continue pops. */
struct continuation {
    long long rip;
    long long lower_pkru;
    long long rax, rcx, rdx, r10, flags, rsp;
};

struct float_modes {
    uint32_t mxcsr;
    uint16_t x87;
};

static inline void load_float_modes(const struct float_modes *modes) {
    __asm__ volatile("fnclex; ldmxcsr %0; fldcw %1" : : "m"(modes->mxcsr), "m"(modes->x87));
}

/* A return address as a frame record holds it. */
static inline const void *plain_return_address(const void *saved) {
    return saved;
}

#endif
