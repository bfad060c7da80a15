/* Why a thread is not running, as far as the kernel tells. */
#ifndef STALL_H
#define STALL_H

#include <sys/types.h>

enum stall {
    /* It neither waits for a lock nor sleeps. Or a thread that could hold the lock has an excuse:
     * it waits for a disk, for swap, for a debugger, or for room in stderr or stdout. */
    STALL_EXCUSED,
    STALL_BEHIND_WORK, /* it waits, and another thread runs or wants to */
    STALL_DEAD,        /* it waits, and so do all the others */
};

enum stall stall_of(pid_t thread);

#endif
