/* Starting a back end: each of these fills rob_backend, or fails with sdrob_error_detail set. */
#ifndef SDROB_BACKEND_BACKENDS_H
#define SDROB_BACKEND_BACKENDS_H

int rob_off_start(void);
int rob_soft_start(void);

/* Fails if fewer than `wanted` keys would be left for domains other than vaults. */
int rob_pku_start(long vault_keys, long wanted);

#endif
