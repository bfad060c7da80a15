/* A system call that passes by libc, and so writes neither errno nor the thread's descriptor. */
#ifndef SDROB_RAW_SYSCALL_H
#define SDROB_RAW_SYSCALL_H

/* Returns the kernel's result: on failure, minus the error number. */
static inline long cpu_syscall(long number, long a, long b, long c) {
    register long x8 __asm__("x8") = number;
    register long x0 __asm__("x0") = a;
    register long x1 __asm__("x1") = b;
    register long x2 __asm__("x2") = c;
    __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2) : "memory");
    return x0;
}

#endif
