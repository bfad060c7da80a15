/* sdrob_create, for the kinds of domain that need no feature. */
#ifndef SDROB_CREATE_H
#define SDROB_CREATE_H

#include "base/state.h"

#define DEFAULT_OPTIONS (SDROB_NONISOLATED_DOMAIN | SDROB_RETURN_TO_CURRENT)

/* Held while a domain of the process is made or loses a thread, so that one index is one domain. */
extern pthread_mutex_t rob_membership_lock;

/* The settings, in whole granules. */
size_t rob_size_setting(enum sdrob_setting setting);
size_t rob_pool_size(void);

int rob_check_options(int udi, int options);

/* Makes and names a domain. The options are checked, and the thread is prepared. */
int rob_make_domain(struct context *parent, int udi, int options, struct domain **made);
int rob_create(int udi, int options);

#endif
