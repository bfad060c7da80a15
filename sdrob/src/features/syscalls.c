#include "features/syscalls.h"

#include <sys/syscall.h>

#include "arch/features.h"
#include "monitor/registry.h"

/* These change the state that the filter relies on, or cannot be made from a signal handler. */
static bool undoes_filter(long number) {
    static const long refused[] = {SYS_rt_sigreturn, SYS_rt_sigaction,  SYS_rt_sigprocmask,
                                   SYS_sigaltstack,  SYS_clone,         SYS_clone3,
                                   SYS_prctl,        SYS_rseq,          SYS_pkey_alloc,
                                   SYS_pkey_free,    SYS_pkey_mprotect, OTHER_UNSAFE_SYSCALLS};
    for (size_t i = 0; i < COUNT(refused); i++)
        if (refused[i] == number)
            return true;
    return false;
}

int rob_allow_syscall(int udi, long number) {
    struct context *context;
    int result = rob_find_context(udi, &context);
    if (result != SDROB_OK)
        return result;
    if (number < 0 || number >= SYSCALL_COUNT)
        return SDROB_ERR_INVALID;
    if (undoes_filter(number))
        return SDROB_ERR_PERMISSION;
    pthread_mutex_lock(&rob_lock);
    domain_extras(context->domain)->syscalls[number / 64] |= UINT64_C(1) << (number % 64);
    pthread_mutex_unlock(&rob_lock);
    return SDROB_OK;
}

bool rob_make_allowed_syscall(const siginfo_t *info, ucontext_t *frame) {
    const uint64_t *allowed = domain_extras(rob_self.current->domain)->syscalls;
    int number = info->si_syscall;
    return number >= 0 && number < SYSCALL_COUNT && (allowed[number / 64] >> (number % 64) & 1) &&
           rob_frame_make_syscall(frame, info);
}
