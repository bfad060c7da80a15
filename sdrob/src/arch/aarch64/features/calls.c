#include "arch/features.h"

/* There is no strict mode, so no system call is ever stopped. */
bool rob_frame_make_syscall(ucontext_t *frame, const siginfo_t *info) {
    (void)frame;
    (void)info;
    return false;
}
