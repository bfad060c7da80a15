/* What a domain may use: data domains, gates, and memory that root reserves in it. */
#ifndef SDROB_RIGHTS_H
#define SDROB_RIGHTS_H

#include "base/state.h"

int rob_set_right(struct domain *domain, struct domain *data, int protection);
int rob_dprotect(struct context *caller, int udi, int data_udi, int protection);
int rob_set_gates(int udi, const sdrob_gate_fn *gates, size_t count);
int rob_reserve(int udi, size_t size, void **address);
int rob_transfer(void *address, int udi);
int rob_release(int udi, void *address);

#endif
