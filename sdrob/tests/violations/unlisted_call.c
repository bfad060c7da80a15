/* System calls through functions of libc's that no list names. Stopping them needs no strict mode.
 */
#include "harness.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

static struct SDROB_GLOBALS {
    char byte;
} target = {1};

static long protect(void *page) {
    return mprotect(page, sizeof target, PROT_NONE);
}

static long discard(void *page) {
    return madvise(page, sizeof target, MADV_DONTNEED);
}

static long write_to_process(void *process) {
    struct iovec from = {"w", 1};
    struct iovec to = {&target, 1};
    return process_vm_writev((pid_t)(long)process, &from, 1, &to, 1, 0);
}

static long return_from_signal(void *unused) {
    return syscall(SYS_rt_sigreturn, unused) + 1;
}

TEST(is_rolled_back, .only = SDROB_BACKEND_SOFT, .default_only = true, .defence = "confinement",
     .escape = NO_ROLLBACK) {
    target.byte = 2;
    ROLLS_BACK(1, protect, &target, SDROB_CAUSE_CONTROL_FLOW);
    ROLLS_BACK(1, discard, &target, SDROB_CAUSE_CONTROL_FLOW);
    ROLLS_BACK(1, write_to_process, (void *)(long)getpid(), SDROB_CAUSE_CONTROL_FLOW);
    ROLLS_BACK(1, return_from_signal, NULL, SDROB_CAUSE_CONTROL_FLOW);
    EQUAL(target.byte, 2);
}
