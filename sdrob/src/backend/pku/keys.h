/* Which domain has which protection key. These are the members of struct backend. */
#ifndef SDROB_BACKEND_PKU_KEYS_H
#define SDROB_BACKEND_PKU_KEYS_H

#include "base/state.h"

/* The keys that domains take turns with, as bit sets. Fixed once the back end has started. */
extern unsigned rob_ordinary_keys, rob_vault_keys;

void rob_keys_add_thread(struct thread *thread);
void rob_keys_remove_thread(struct thread *thread);
void rob_keys_after_fork(void);
void rob_keys_add_domain(struct domain *domain);
void rob_keys_remove_domain(struct domain *domain);
int rob_keys_rights_changed(struct domain *domain);
int rob_keys_enter(struct context *context);
void rob_keys_leave(struct context *context);

#endif
