/* Finding domains by their index. */
#ifndef SDROB_REGISTRY_H
#define SDROB_REGISTRY_H

#include "base/state.h"

void rob_name(struct domain *domain, int udi);
/* Also ends all rights that the domain has, and all that others have on it. */
void rob_unname(struct domain *domain);

struct domain *rob_find(int udi);
int rob_find_data(int udi, struct domain **data);
/* This thread's context in the domain, or NULL. */
struct context *rob_context_in(const struct domain *domain);
int rob_find_context(int udi, struct context **context);

static inline struct context **cache_slot(int udi) {
    return &rob_self.cache[(unsigned)udi % CACHED_CONTEXTS];
}

static inline struct context *cached_context(int udi) {
    struct context *context = *cache_slot(udi);
    return context != NULL && context->domain->udi == udi ? context : NULL;
}

static inline int find_child(const struct context *caller, int udi, struct context **child) {
    int result = (*child = cached_context(udi)) != NULL ? SDROB_OK : rob_find_context(udi, child);
    return result == SDROB_OK && (*child)->domain->parent != caller ? SDROB_ERR_PERMISSION : result;
}

/* For a context whose domain is about to lose its name, or this thread. */
static inline void uncache(const struct context *context) {
    if (*cache_slot(context->domain->udi) == context)
        *cache_slot(context->domain->udi) = NULL;
}

#endif
