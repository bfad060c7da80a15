/* setjmp and longjmp within a domain. libc's longjmp writes to the thread's descriptor and trusts
 * the buffer, so a domain uses these, which neither save nor restore the signal mask. The buffer
 * holds the start of a struct registers. */
#include "macros.inc"

/* Entry: as the libc function. Root goes to it with the stack untouched. */
.macro DISPATCH name, own
FUNCTION sdrob_libc_\name
    LOCATE x15, sdrob_checks
    ldr x14, [x15, SDROB_CHECKS_ERRNO]
    cbnz x14, \own
    JUMP_TO \name
END sdrob_libc_\name
.endm

    .irp name, setjmp, _setjmp, __sigsetjmp
    DISPATCH \name, save
    .endr
    .irp name, longjmp, _longjmp, siglongjmp, __longjmp_chk
    DISPATCH \name, restore
    .endr

/* Entry: x0 is the buffer, x30 the caller's return address. */
save:
    .cfi_startproc
    OPEN_WRAPPER_FRAME 32
    str x0, [sp, 24]
    mov x1, REGISTERS_FRAME
    mov x2, x29
    bl sdrob_require_writable
    ldr x0, [sp, 24]
    CLOSE_FRAME 32
    CALLEE_SAVED stp, x0
    mov x14, sp
    str x14, [x0, REGISTERS_SP]
    mov w0, 0
    ret
    .cfi_endproc

/* Entry: x0 is the buffer, w1 the value. The stack pointer and the target are read once, into
 * registers that survive their check. */
restore:
    .cfi_startproc
    OPEN_WRAPPER_FRAME 32
    mov x19, x0
    mov w20, w1
    ldp x22, x21, [x0, REGISTERS_PC]
    mov x0, x21
    mov x1, x22
    mov x2, x29
    bl sdrob_judge_longjmp
    cmp w20, 0
    csinc w0, w20, wzr, ne
    mov x1, x19
    mov x2, x21
    mov x3, x22
    CALLEE_SAVED ldp, x1
    mov sp, x2
    br x3
    .cfi_endproc
