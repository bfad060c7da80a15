/* sdrob_init, sdrob_enter and sdrob_exit: a stretch of one function that runs in a domain. */
#ifndef SDROB_FEATURES_INLINE_H
#define SDROB_FEATURES_INLINE_H

#include "features/extras.h"

int rob_init(struct context *caller, int udi, int options, const struct registers *recovery);
int rob_deinit(struct context *caller, int udi);

/* On success, `registers` are those with which to go on in the domain. */
int rob_enter(struct context *caller, int udi, struct registers *registers);
/* Called by the assembly. Says whether `registers` then belong to a domain, or to root. */
bool rob_exit_from(struct registers *registers);

#endif
