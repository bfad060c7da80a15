/* What the tests must say differently on each processor. */
#ifndef PROCESSOR_H
#define PROCESSOR_H

#define HAS_STRICT_MODE true
#define DIVISION_CAUSE SDROB_CAUSE_FPE
#define DIVISION_SIGNAL SIGFPE
#define DIVISION_ESCAPE "SIGFPE"
#define TRAP_ESCAPE "SIGILL"

static inline long divide(long dividend, long divisor) {
    return dividend / divisor;
}

static inline long make_syscall(long number, long a, long b, long c, long d, long e, long f) {
    register long r10 __asm__("r10") = d;
    register long r8 __asm__("r8") = e;
    register long r9 __asm__("r9") = f;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
}

/* Changes registers that a function must keep, behind the compiler's back. */
#define SMASH_REGISTERS()                                                                          \
    __asm__ volatile("mov $-1, %rbx; mov $-1, %r12; mov $-1, %r13; mov $-1, %r14; mov $-1, %r15")

#define CALL_GATE_WITH_BAD_FRAME_POINTER(index)                                                    \
    register long r9 __asm__("r9") = (index);                                                      \
    __asm__ volatile("mov $0x4141, %%rbp; and $-16, %%rsp; call sdrob_gate@PLT; ud2" : : "r"(r9))

#define LEAVE_IN_REGISTERS(value)                                                                  \
    __asm__ volatile("movq %0, %%xmm3; movq %0, %%xmm9; mov %0, %%r8; mov %0, %%r9"                \
                     :                                                                             \
                     : "r"(value)                                                                  \
                     : "xmm3", "xmm9", "r8", "r9")

#define READ_WITH_IN_REGISTER(address, value)                                                      \
    __asm__ volatile("movq %0, %%xmm3; movb (%1), %%al"                                            \
                     :                                                                             \
                     : "r"(value), "r"(address)                                                    \
                     : "xmm3", "rax")

/* Whatever this function returns to finds the value as its first argument. */
#define RETURN_WITH_ARGUMENT(value)                                                                \
    __asm__ volatile("" : : "D"(value));                                                           \
    return 0

/* The words that run_and_dump_registers stores. */
#define DUMPED_WORDS 40

#endif
