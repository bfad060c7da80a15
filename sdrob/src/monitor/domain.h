/* Making and freeing domains and contexts. */
#ifndef SDROB_DOMAIN_H
#define SDROB_DOMAIN_H

#include "base/state.h"

/* It has no name yet. */
struct domain *rob_domain_new(struct context *parent, int options);
void rob_domain_free(struct domain *domain);

/* This thread's. When a context is freed, or cannot be made, a domain that has no other goes too.
 */
struct context *rob_context_new(struct domain *domain, size_t stack_size, size_t pool_size);
void rob_context_free(struct context *context);

#endif
