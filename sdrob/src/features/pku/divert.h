/* A diversion stands in for a function that unchecked code imports. In a domain that may not write
 * root's memory it goes on to a wrapper, and anywhere else to the function itself, so root keeps
 * the allocator and the libc that the loader gave it. */
#ifndef SDROB_FEATURES_PKU_DIVERT_H
#define SDROB_FEATURES_PKU_DIVERT_H

#include "features/modules.h"

/* The wrapper that the module's import of that name needs, or NULL. */
void *rob_wrapper_in(const struct module *module, const char *name);

/* Returns the function itself if it is a diversion, or if there is no room for another. */
void *rob_divert(const char *name, void *function, void *wrapper);

/* The one that was made for the function, or NULL. */
void *rob_diversion_of(const void *function);
bool rob_is_diversion(const void *address);

#endif
