/* The entry points to which a domain is limited. */
#ifndef SDROB_FEATURES_SEAL_H
#define SDROB_FEATURES_SEAL_H

#include "features/extras.h"

int rob_add_entry(struct context *caller, int udi, sdrob_entry_fn entry, size_t index);
int rob_seal(struct context *caller, int udi, size_t count);
/* `function` is NULL for sdrob_enter. */
bool rob_is_entry(const struct domain *domain, sdrob_entry_fn function);

#endif
