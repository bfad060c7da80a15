/* The statics of C++ functions that are built at first use.
 *
 * The assembler pass gives each one pages of its own, and lists it where no domain can write. A
 * domain that is the first to need one holds it until its heap is emptied. Its guard stays busy all
 * that time, so everyone else comes here and waits, and root never uses what a domain has built. */
#ifndef SDROB_FEATURES_STATICS_H
#define SDROB_FEATURES_STATICS_H

#include "base/state.h"

/* __cxa_guard_acquire: whether the caller is to build the static. */
bool rob_static_acquire(struct context *caller, int *guard);
/* __cxa_guard_release, or with `is_built` false, __cxa_guard_abort. */
void rob_static_release(struct context *caller, int *guard, bool is_built);

#endif
