/* Makes the functions that loaded modules import fit for domains, by changing the words through
 * which they are called:
 *
 * - On `pku`, those that the loader would bind at their first call are bound now, and those that
 *   have a wrapper go through pku/divert.h.
 * - Where the library came by dlopen, too late to stand in for libc's sigaction, it does so now. */
#ifndef SDROB_FEATURES_IMPORTS_H
#define SDROB_FEATURES_IMPORTS_H

/* Costs one look at the loader's list, unless that has changed since the last call. */
void rob_bind_imports(void);

#endif
