/* Static storage that is made part of a domain. */
#ifndef SDROB_FEATURES_GLOBALS_H
#define SDROB_FEATURES_GLOBALS_H

#include "features/extras.h"

int rob_globals_add(struct domain *domain, char *address, size_t size, struct region **added);
void rob_globals_remove(struct region *region);
int rob_place_globals(int udi, void *address, size_t size);

/* Gives all of the domain's back to root. */
void rob_return_globals(struct domain *domain);

#endif
