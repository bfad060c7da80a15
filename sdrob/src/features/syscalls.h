/* The system calls that strict mode lets a domain make. */
#ifndef SDROB_FEATURES_SYSCALLS_H
#define SDROB_FEATURES_SYSCALLS_H

#include "features/extras.h"

int rob_allow_syscall(int udi, long number);

/* For the hook `syscall`. */
bool rob_make_allowed_syscall(const siginfo_t *info, ucontext_t *frame);

#endif
