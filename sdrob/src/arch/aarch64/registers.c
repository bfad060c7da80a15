/* Registers, and the kernel's signal frame. */
#include <assert.h>
#include <signal.h>

#include "arch/arch.h"

static_assert(offsetof(struct rob_self, in_domain) == SELF_IN_DOMAIN, "layout.h");
static_assert(offsetof(struct rob_self, attention) == SELF_ATTENTION, "layout.h");
static_assert(offsetof(struct rob_self, current) == SELF_CURRENT, "layout.h");
static_assert(offsetof(struct context, checks) == 0, "layout.h");
static_assert(offsetof(struct context, root_sp) == CONTEXT_ROOT_SP, "layout.h");
static_assert(offsetof(struct context, stack_top) == CONTEXT_STACK_TOP, "layout.h");
static_assert(offsetof(struct context, gates) == CONTEXT_GATES, "layout.h");
static_assert(offsetof(struct context, gate_count) == CONTEXT_GATES + 8, "layout.h");
static_assert(offsetof(struct context, entered_inline) == CONTEXT_INLINE, "layout.h");
static_assert(offsetof(struct callout, self) == CALLOUT_THREAD, "layout.h");
static_assert(offsetof(struct callout, sp) == CALLOUT_SP, "layout.h");
static_assert(sizeof(struct callout) == CALLOUT_SIZE, "layout.h");
/* NOLINTNEXTLINE(misc-redundant-expression): that they are equal is the point */
static_assert(SDROB_ERR_STATE == ERR_STATE, "layout.h");
static_assert(sizeof(struct sdrob_checks) == 48, "SET_CHECKS copies three vectors");

#define FRAME_POINTER 29

extern const char rob_signal_entered[];

const void *rob_callout_pc(const struct context *context) {
    return callout_of(context)->pc;
}

const void *rob_frame_pc(const ucontext_t *frame) {
    return as_pointer((long long)frame->uc_mcontext.pc);
}

const void *rob_frame_fp(const ucontext_t *frame) {
    return as_pointer((long long)frame->uc_mcontext.regs[FRAME_POINTER]);
}

const void *rob_frame_sp(const ucontext_t *frame) {
    return as_pointer((long long)frame->uc_mcontext.sp);
}

const void *rob_frame_link(const ucontext_t *frame) {
    return as_pointer((long long)frame->uc_mcontext.regs[30]);
}

/* A handler starts with the modes that it interrupted. */
void rob_frame_load_modes(const ucontext_t *frame) {
    (void)frame;
}

bool rob_frame_in_signal_entry(const ucontext_t *frame) {
    uintptr_t start = (uintptr_t)rob_signal_entry;
    return frame->uc_mcontext.pc - start < (uintptr_t)rob_signal_entered - start;
}

/* No register is free for a last jump, so the flag is set here. Until sigreturn has restored the
 * mask, no other handler may take this one for the domain. */
void rob_frame_continue_domain(ucontext_t *frame, struct continuation *continuation) {
    (void)frame;
    (void)continuation;
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    rob_self.in_domain = true;
}

bool rob_frame_in_continue(const ucontext_t *frame) {
    (void)frame;
    return false;
}
