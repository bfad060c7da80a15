/* From a detected fault back to root. Nothing here trusts the failed domain's registers or memory,
 * and nothing makes a system call unless the domain's options or contents need one. */
#ifndef SDROB_ROLLBACK_H
#define SDROB_ROLLBACK_H

#include "base/state.h"

_Noreturn void rob_roll_back(enum sdrob_cause cause, const void *address, struct place place,
                             const char *reason);

/* Rolls back at the place where the domain called out. */
_Noreturn void rob_roll_back_caller(enum sdrob_cause cause, const char *reason);

#endif
