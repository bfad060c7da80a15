/* All that the rest of the monitor knows of the processor. */
#ifndef SDROB_CPU_H
#define SDROB_CPU_H

#include <stdbool.h>
#include <stdint.h>
#include <ucontext.h>

#include "layout.h"

#pragma GCC visibility push(hidden)

#define PAGE ((size_t)4096)
#define ADDRESS_BITS 47
#define KEY_COUNT 16
#define NO_PKRU UINT32_MAX

/* The bytes that the prologue of sdrob_enter's caller pushes below its frame pointer. */
#define SAVED_REGISTER_BYTES 40

/* What a function needs to carry on after a call. */
struct registers {
    uintptr_t rbx;
    char *fp;
    uintptr_t r12, r13, r14, r15;
    char *sp;
    const void *pc;
};

/* What a call out of a domain leaves just below root_sp. None of it is trusted. */
struct callout {
    char *padding;
    char *fp;
    const void *pc; /* NULL on pku */
    char *sp;       /* at the return address */
};

/* What rob_continue pops. */
struct continuation {
    greg_t rip;
    greg_t lower_pkru;
    greg_t rax, rcx, rdx, r10, flags, rsp;
};

struct float_modes {
    uint32_t mxcsr;
    uint16_t x87;
};

struct outcome {
    long value;
    long failed;
};

struct context;

static inline uint32_t pkru_no_access(int key) {
    return 1U << (2 * key);
}

static inline uint32_t pkru_no_write(int key) {
    return 2U << (2 * key);
}

static inline uint32_t pkru_open(uint32_t pkru, int key) {
    return pkru & ~(pkru_no_access(key) | pkru_no_write(key));
}

static inline uintptr_t cpu_canary(void) {
    uintptr_t canary;
    __asm__("movq %%fs:0x28, %0" : "=r"(canary));
    return canary;
}

/* switch.S */
struct outcome rob_switch_in(struct context *context, long (*function)(void *), void *arg);
_Noreturn void rob_switch_back(char *root_sp, int udi);
_Noreturn void rob_on_stack(char *sp, void (*function)(void));
_Noreturn void rob_resume_root(const struct registers *registers, int result);
_Noreturn void rob_resume_domain(const struct registers *registers, int result);
long rob_ask_monitor(long a, long b, long c, long d, long e, long request);
void rob_load_gate_pkru(void);

/* signal.S */
void rob_signal_entry(void);

/* cpu.c */
void rob_cpu_start(void);
uint32_t rob_cpu_pkru(void);
void rob_cpu_wipe(void);
bool rob_cpu_unregister_rseq(void);
void rob_cpu_save_modes(struct float_modes *modes);
void rob_cpu_load_modes(const struct float_modes *modes);

const void *rob_frame_pc(const ucontext_t *frame);
const void *rob_frame_fp(const ucontext_t *frame);
bool rob_frame_wrote(const ucontext_t *frame);
uint32_t rob_frame_pkru(const ucontext_t *frame);
void rob_frame_set_pkru(ucontext_t *frame, uint32_t pkru);
void rob_frame_load_modes(const ucontext_t *frame);

/* Whether the signal landed in another's handler before that had left the domain. */
bool rob_frame_in_signal_entry(const ucontext_t *frame);
bool rob_frame_in_continue(const ucontext_t *frame);

/* Makes sigreturn go on in the domain, by way of rob_continue. */
void rob_frame_continue_domain(ucontext_t *frame, struct continuation *continuation);

/* Makes the system call that the frame's code asked for, and gives it the result. */
void rob_frame_make_syscall(ucontext_t *frame, long number);

#pragma GCC visibility pop

#endif
