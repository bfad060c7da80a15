/* sdrob_init, sdrob_enter and sdrob_exit, under the rules of switch.S. */
#include "macros.inc"

#define CAPTURED 16
#define FRAME_SIZE (CAPTURED + REGISTERS_SIZE)

/* At a function's entry: opens a frame with a struct registers that describes the return from it,
 * and points the register to that. */
.macro CAPTURE register
    mov x9, sp
    sub \register, x9, REGISTERS_SIZE
    sub sp, sp, FRAME_SIZE
    .cfi_def_cfa_offset FRAME_SIZE
    CALLEE_SAVED stp, \register
    str x9, [\register, REGISTERS_SP]
    stp x29, x30, [sp]
    .cfi_offset x29, -FRAME_SIZE
    .cfi_offset x30, 8 - FRAME_SIZE
    mov x29, sp
.endm

/* int sdrob_init(udi, options), with the caller's rights and stack. */
FUNCTION sdrob_init
    CAPTURE x2
    bl rob_init_from
    CLOSE_FRAME FRAME_SIZE
    ret
END sdrob_init

/* int sdrob_enter(udi, saved, end), with the caller's rights and stack. The last two count from x29.
 * On success the monitor has moved the captured registers to the domain's stack. */
FUNCTION sdrob_enter
    CAPTURE x3
    ldr x9, [x3, REGISTERS_FP]
    add x1, x1, x9
    add x2, x2, x9
    stp x1, x2, [x3, REGISTERS_FRAME]
    mov x1, x3
    bl rob_enter_from
    cbnz w0, 1f
    add x0, sp, CAPTURED
    mov w1, 0
    b rob_resume_domain
1:  CLOSE_FRAME FRAME_SIZE
    ret
END sdrob_enter

/* void sdrob_exit(void), on the domain's stack with the domain's rights. rob_exit_from fills a
 * struct registers on root's stack, and says whether the parent is a domain. */
FUNCTION sdrob_exit
    SELF
    ldrb w9, [x10, SELF_IN_DOMAIN]
    cbz w9, 1f
    CALL_OUT
    sub sp, sp, REGISTERS_SIZE
    CALLEE_SAVED stp, sp
    mov x0, sp
    bl rob_exit_from
    tst w0, 0xff
    mov x0, sp
    mov w1, 0
    b.ne rob_resume_domain
    b rob_resume_root
1:  ret
END sdrob_exit

/* Loads the struct registers at x0, and makes w1 the result. */
.macro RESTORE
    .cfi_undefined x30
    CALLEE_SAVED ldp, x0
    ldr x9, [x0, REGISTERS_SP]
    mov sp, x9
    mov w0, w1
.endm

/* void rob_resume_root(registers, result), as root. */
INTERNAL rob_resume_root
    RESTORE
    ret
END rob_resume_root

/* void rob_resume_domain(registers, result), as root: continues in the current context. */
INTERNAL rob_resume_domain
    SELF
    ldr x12, [x10, SELF_CURRENT]
    SET_CHECKS x12
    RESTORE
    SET_IN_DOMAIN
    ret
END rob_resume_domain
