/* Checking the addresses that a domain hands back. */
#ifndef SDROB_FEATURES_RESULTS_H
#define SDROB_FEATURES_RESULTS_H

#include "base/state.h"

/* The rest of the domain's region from that address on, or 0 if root may not rely on it. */
size_t rob_owned_from(int udi, const void *address);

#endif
