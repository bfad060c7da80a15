/* A context's mapping: guard, stack, guard, first pool, guard, shadow stack. */
#ifndef SDROB_STACK_H
#define SDROB_STACK_H

#include "base/state.h"

bool rob_stack_create(struct context *context, size_t stack_size, size_t pool_size);
/* Also undoes a rob_stack_create that failed. A first pool that was merged stays mapped. */
void rob_stack_destroy(struct context *context);
/* Puts the guards up, which an entry needs, or takes them down. */
bool rob_stack_guard(struct context *context, bool up);
/* Zeroes the whole mapping, if the domain's options ask for that, and says whether it did. */
bool rob_stack_scrub(struct context *context);

#endif
