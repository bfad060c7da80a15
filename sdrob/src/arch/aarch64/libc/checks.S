/* What checked code calls: the slow paths of the inline checks, and the wrappers that must leave no
 * frame of their own. */
#include "macros.inc"

#define SITE_SIZE 176

.macro CALLER_SAVED operation
    \operation x14, x16, [sp, 16]
    \operation x0, x1, [sp, 32]
    \operation x2, x3, [sp, 48]
    \operation x4, x5, [sp, 64]
    \operation x6, x7, [sp, 80]
    \operation x8, x9, [sp, 96]
    \operation x10, x11, [sp, 112]
    \operation x12, x13, [sp, 128]
    \operation x15, x17, [sp, 144]
.endm

/* Entry: between two instructions of checked code, whose x30 is in x10. No register or flag is
 * free. Calls handler(struct site *), whose layout is that of this frame. */
.macro CALL_WITH_SITE handler
    OPEN_FRAME SITE_SIZE
    CALLER_SAVED stp
    mrs x0, nzcv
    stp x0, x18, [sp, 160]
    mov x0, sp
    bl \handler
    ldp x0, x18, [sp, 160]
    msr nzcv, x0
    CALLER_SAVED ldp
    CLOSE_FRAME SITE_SIZE
    ret
.endm

    .irp kind, store, stack, return
FUNCTION sdrob_check_\kind
    CALL_WITH_SITE sdrob_judge_\kind
END sdrob_check_\kind
    .endr

/* Entry: before a call to x16, which has no mark. x14 and x15 are free. Root comes here for every
 * call into libc, so it leaves at once. */
FUNCTION sdrob_check_call
    LOCATE x15, sdrob_checks
    ldr x14, [x15, SDROB_CHECKS_CONFINED]
    cbnz x14, 1f
    ret
1:  CALL_WITH_SITE sdrob_judge_call
END sdrob_check_call

/* Entry: as the libc function, with x0 the destination and x2 the size. The stack is lowest in the
 * window, so a range between sp and the window's end is writable. */
    .irp name, memcpy, memmove, memset
FUNCTION sdrob_libc_\name
    LOCATE x15, sdrob_checks
    ldp x14, x15, [x15, SDROB_CHECKS_LOW]
    add x14, x14, x15
    cmp sp, x0
    ccmp x14, x0, 0, ls
    sub x14, x14, x0
    ccmp x14, x2, 0, hs
    b.lo 2f
1:  JUMP_TO \name
2:  cmn x15, 1
    b.eq 1b
    OPEN_WRAPPER_FRAME 48
    stp x0, x1, [sp, 24]
    str x2, [sp, 40]
    mov x1, x2
    mov x2, x29
    bl sdrob_require_writable
    ldp x0, x1, [sp, 24]
    ldr x2, [sp, 40]
    CLOSE_FRAME 48
    b 1b
END sdrob_libc_\name
    .endr
