/* What must happen before a domain's code runs, and after. Nothing is remembered from one entry to
 * the next but `vetted`, which stays true, so no other module has a short cut to undo. */
#ifndef SDROB_ENTRY_H
#define SDROB_ENTRY_H

#include "base/state.h"

#define TICKS_PER_LIMIT 8

/* Makes the context current, with all that its code needs. */
int rob_admit(struct context *context);
void rob_leave(struct context *context);

/* Whether the current context must be rolled back at its next chance, and why. */
enum sdrob_cause rob_verdict(const struct context *context);

/* A domain that calls this has looked at the function's mark itself. `value` may be NULL. */
int rob_run(struct context *caller, int udi, sdrob_entry_fn function, void *arg, long *value);

#endif
