/* What each processor's folder gives the monitor. That folder's cpu.h has the types, and says
 * whether strict mode can be had. */
#ifndef SDROB_ARCH_ARCH_H
#define SDROB_ARCH_ARCH_H

#include <ucontext.h>

#include "base/state.h"

/* The requests that the assembly makes are in layout.h; features add theirs above. */
#define FIRST_FEATURE_REQUEST 4

struct outcome {
    long value;
    long failed; /* 0, or the index of the domain that was rolled back */
};

/* Calls the function in the context, which is current. Root's registers wait above root_sp. */
struct outcome rob_switch_in(struct context *context, sdrob_entry_fn function, void *arg);
/* Makes that call return a failure. */
_Noreturn void rob_switch_back(char *root_sp, int udi);
_Noreturn void rob_on_stack(char *sp, void (*function)(void));

/* In a domain: as sdrob_gate, but calls rob_serve_domain. The second asks OP_ATTEND. */
long rob_ask_monitor(long a, long b, long c, long d, long e, long request);
long rob_attend(void *unused);

/* What either call, or a gate, has left below root_sp. */
static inline const struct callout *callout_of(const struct context *context) {
    return (const struct callout *)context->root_sp - 1;
}

/* Where the domain made that call, or NULL. */
const void *rob_callout_pc(const struct context *context);

/* The kernel's handler for every signal. It becomes root, and calls rob_handle_signal. */
void rob_signal_entry(void);

/* The registers that a signal interrupted. */
const void *rob_frame_pc(const ucontext_t *frame);
const void *rob_frame_fp(const ucontext_t *frame);
const void *rob_frame_sp(const ucontext_t *frame);
/* The link register, or NULL where a call pushes its return address. */
const void *rob_frame_link(const ucontext_t *frame);
/* For a handler that will not return: takes back the floating-point modes. */
void rob_frame_load_modes(const ucontext_t *frame);
/* Whether the signal landed in another's handler before that had left the domain. */
bool rob_frame_in_signal_entry(const ucontext_t *frame);
/* Makes the return from the handler go on in the domain. */
void rob_frame_continue_domain(ucontext_t *frame, struct continuation *continuation);
/* Whether the signal landed on that way back. */
bool rob_frame_in_continue(const ucontext_t *frame);

#endif
