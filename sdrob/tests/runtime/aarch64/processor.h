/* What the tests must say differently on each processor. */
#ifndef PROCESSOR_H
#define PROCESSOR_H

#define HAS_STRICT_MODE false
#define DIVISION_CAUSE SDROB_CAUSE_ILL
#define DIVISION_SIGNAL SIGTRAP
#define DIVISION_ESCAPE "SIGTRAP"
#define TRAP_ESCAPE "SIGTRAP"

/* The instruction itself never faults, so this traps as -fsanitize-trap would. */
static inline long divide(long dividend, long divisor) {
    if (divisor == 0)
        __builtin_trap();
    return dividend / divisor;
}

static inline long make_syscall(long number, long a, long b, long c, long d, long e, long f) {
    register long x8 __asm__("x8") = number;
    register long x0 __asm__("x0") = a;
    register long x1 __asm__("x1") = b;
    register long x2 __asm__("x2") = c;
    register long x3 __asm__("x3") = d;
    register long x4 __asm__("x4") = e;
    register long x5 __asm__("x5") = f;
    __asm__ volatile("svc 0"
                     : "+r"(x0)
                     : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
                     : "memory");
    return x0;
}

/* Changes registers that a function must keep, behind the compiler's back. */
#define SMASH_REGISTERS()                                                                          \
    __asm__ volatile("mov x19, -1; mov x23, -1; mov x28, -1; fmov d8, x19; fmov d15, x19")

#define CALL_GATE_WITH_BAD_FRAME_POINTER(index)                                                    \
    register long x5 __asm__("x5") = (index);                                                      \
    __asm__ volatile("mov x29, 0x4141; bl sdrob_gate; brk 1" : : "r"(x5))

#define LEAVE_IN_REGISTERS(value)                                                                  \
    __asm__ volatile("dup v3.2d, %0; dup v20.2d, %0; mov v9.d[1], %0; mov x7, %0; mov x18, %0"     \
                     :                                                                             \
                     : "r"(value)                                                                  \
                     : "v3", "v20", "x7", "x18")

#define READ_WITH_IN_REGISTER(address, value)                                                      \
    __asm__ volatile("fmov d3, %0; ldrb wzr, [%1]" : : "r"(value), "r"(address) : "v3")

/* Whatever this function returns to finds the value as its first argument. */
#define RETURN_WITH_ARGUMENT(value) return (long)(value)

/* The words that run_and_dump_registers stores. */
#define DUMPED_WORDS 82

#endif
