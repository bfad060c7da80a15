/* One step up a domain's stack, through code that keeps no frame pointer. */
#ifndef SDROB_PKU_UNWIND_H
#define SDROB_PKU_UNWIND_H

#include "base/state.h"

/* Moves `place` to the caller of the function that holds `pc`. `index` is the .eh_frame_hdr of that
 * function's file, and is trusted. Reads nothing else but `stack`. */
bool rob_leave_frame(struct place *place, const char *pc, const void *index,
                     const struct region *stack);

#endif
