/* The timer behind the time limit. It counts its thread's CPU time, so a paused or overloaded
 * machine does not advance it, and it never wakes a thread that is waiting. */
#ifndef SDROB_TICKS_H
#define SDROB_TICKS_H

#include "base/state.h"

extern int rob_tick_signal;

void rob_ticks_choose_signal(void);
/* Does nothing if the thread has its timer, or the back end isolates nothing. */
int rob_ticks_start(struct thread *thread);

#endif
