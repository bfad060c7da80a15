/* A system call that passes by libc, and so writes neither errno nor the thread's descriptor. */
#ifndef SDROB_RAW_SYSCALL_H
#define SDROB_RAW_SYSCALL_H

/* Returns the kernel's result: on failure, minus the error number. */
static inline long cpu_syscall(long number, long a, long b, long c) {
    long result;
    __asm__ volatile("syscall"
                     : "=a"(result)
                     : "a"(number), "D"(a), "S"(b), "d"(c)
                     : "rcx", "r11", "memory");
    return result;
}

#endif
