/* What the pku back end needs of the processor, besides pkru.h. */
#ifndef SDROB_PKU_THREAD_H
#define SDROB_PKU_THREAD_H

#include <ucontext.h>

#include "base/state.h"

/* Whether the processor has protection keys, and the kernel has turned them on. */
bool rob_cpu_has_keys(void);
/* Prepares pkru.h, and returns the register. */
uint32_t rob_cpu_start_keys(void);
bool rob_cpu_unregister_rseq(void);

/* Unchecked code may leave any floating-point modes behind. */
void rob_cpu_save_modes(struct float_modes *modes);
void rob_cpu_restore_modes(const struct float_modes *modes);

bool rob_frame_wrote(const ucontext_t *frame);

/* If the instruction is libc storing to this thread's errno, puts the value in `slot` instead,
 * steps over the instruction and returns true. */
bool rob_redirect_errno(ucontext_t *frame, const void *address, int *slot);

#endif
