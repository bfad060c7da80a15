/* Byte ranges lent to a domain for one entry.
 *
 * Store checks honour the range itself. Keys cover whole pages, so on pku the domain gets a copy
 * that ends at a guard; the rest of its first page holds a pattern that is checked at exit. */
#ifndef SDROB_FEATURES_GRANTS_H
#define SDROB_FEATURES_GRANTS_H

#include "features/extras.h"

int rob_grant(struct context *caller, int udi, void *address, size_t size);
bool rob_grants_valid(const struct context *context);
void rob_grants_lend(struct context *context);
bool rob_grants_intact(const struct context *context);
void rob_grants_revoke(struct context *context, bool lent);

#endif
