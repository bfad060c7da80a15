/* Test code that must not go through the assembler pass. */
.macro FUNCTION name
    .globl \name
    .type \name, %function
    .p2align 4
\name:
.endm

#define KEPT_INTEGERS x19, x20, x21, x22, x23, x24, x25, x26, x27, x28, x29
#define KEPT_VECTORS d8, d9, d10, d11, d12, d13, d14, d15

    .text

/* long unchecked_write(address) */
FUNCTION unchecked_write
    mov w1, 'w'
    strb w1, [x0]
    mov x0, 0
    ret

FUNCTION unchecked_return_zero
    mov x0, 0
    ret

/* int run_with_known_registers(udi, function, arg): calls sdrob_run, and returns its result, or
 * -1000 if a callee-saved register changed. */
FUNCTION run_with_known_registers
    .irp register, x30, KEPT_INTEGERS, KEPT_VECTORS
    str \register, [sp, -16]!
    .endr
    mov x9, 0x5a5a
    .irp register, KEPT_INTEGERS
    mov \register, x9
    .endr
    .irp register, KEPT_VECTORS
    fmov \register, x9
    .endr
    mov x3, 0
    bl sdrob_run
    mov x9, 0x5a5a
    cmp x9, x9
    .irp register, KEPT_INTEGERS
    ccmp \register, x9, 0, eq
    .endr
    .irp register, KEPT_VECTORS
    fmov x10, \register
    ccmp x10, x9, 0, eq
    .endr
    mov w9, -1000
    csel w0, w0, w9, eq
    .irp n, 15, 14, 13, 12, 11, 10, 9, 8
    ldr d\n, [sp], 16
    .endr
    .irp n, 29, 28, 27, 26, 25, 24, 23, 22, 21, 20, 19, 30
    ldr x\n, [sp], 16
    .endr
    ret

/* int run_and_dump_registers(udi, function, arg, long dump[82]): calls sdrob_run, then stores the
 * vector registers and the scratch registers other than x0. */
FUNCTION run_and_dump_registers
    stp x19, x30, [sp, -16]!
    mov x19, x3
    mov x3, 0
    bl sdrob_run
    .irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
    str q\n, [x19], 16
    .endr
    .irp n, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31
    str q\n, [x19], 16
    .endr
    .irp n, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18
    str x\n, [x19], 8
    .endr
    ldp x19, x30, [sp], 16
    ret

    .section .note.GNU-stack, "", %progbits
