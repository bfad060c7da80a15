/* The features' part of base/lookup.h, under the same rules. */
#ifndef SDROB_FEATURES_LOOKUP_H
#define SDROB_FEATURES_LOOKUP_H

#include "features/extras.h"

/* Placed static storage. */
extern struct region *_Atomic rob_globals[SDROB_MAX_GLOBALS];
extern _Atomic size_t rob_globals_used; /* no entry from here on has been used */

struct region *rob_static_region_of(const void *address);
bool rob_is_lent(const struct context *context, const void *address, size_t size);

#endif
