/* Why a thread is not running, as far as the kernel tells. */
#ifndef STALL_H
#define STALL_H

#include <stdbool.h>
#include <sys/types.h>

/* It waits for a lock or sleeps, and no thread that could hold the lock has an excuse: one that
 * waits for a disk, for swap, for a debugger, or for room in stderr or stdout. */
bool stall_is_unexcused(pid_t thread);

#endif
