/* Every switch of rights between root and a domain, except those of signals.
 *
 * Towards a domain the order is: sdrob_checks, the stack, in_domain. Towards root it is the
 * reverse. So whenever in_domain is set, a fault or a signal may roll back, and root never uses a
 * stack that a domain chose. Only this thread and its signal handlers read any of these, so program
 * order is enough. */
#include "macros.inc"

/* The second half of a call out: returns x0 to the domain. Its return address has waited on root's
 * stack, where no gate can be asked to write. */
.macro CALL_BACK
    ldp x10, x11, [sp, CALLOUT_THREAD]
    ldr x12, [x10, SELF_CURRENT]
    SET_CHECKS x12
    ldr x30, [sp, 8]
    ldr x13, [sp, CALLOUT_SP]
    mov sp, x13
    SET_IN_DOMAIN
    ldrb w9, [x10, SELF_ATTENTION]
    cbnz w9, .Lattend
    ret
.endm

/* long sdrob_gate(a, b, c, d, e, index), on the domain's stack with the domain's rights. The gate
 * is a C function, so it neither reads nor changes the domain's callee-saved registers. */
FUNCTION sdrob_gate
    SELF
    ldrb w9, [x10, SELF_IN_DOMAIN]
    cbz w9, 2f
    CALL_OUT
    ldp x9, x13, [x12, CONTEXT_GATES]
    cmp x5, x13
    b.hs 1f
    ldr x9, [x9, x5, lsl 3]
    blr x9
    CALL_BACK
1:  mov x5, OP_BAD_GATE
    bl rob_serve_domain
2:  mov x0, ERR_STATE
    ret
END sdrob_gate

/* long rob_ask_monitor(a, b, c, d, e, request): as sdrob_gate, for the monitor's own requests. */
INTERNAL rob_ask_monitor
    SELF
    CALL_OUT
    bl rob_serve_domain
    CALL_BACK
END rob_ask_monitor

/* long rob_attend(value), in a domain. */
INTERNAL rob_attend
.Lattend:
    mov x5, OP_ATTEND
    b rob_ask_monitor
END rob_attend

/* struct outcome rob_switch_in(context, function, arg), as root. The context is current. Root's
 * registers wait on root's stack, above root_sp. Returns the function's value in x0 and, in x1, 0
 * or the index of the domain that failed. */
INTERNAL rob_switch_in
    sub sp, sp, REGISTERS_SIZE
    CALLEE_SAVED stp, sp
    .cfi_undefined x30
    mov x9, sp
    str x9, [x0, CONTEXT_ROOT_SP]
    SELF
    SET_CHECKS x0
    ldr x9, [x0, CONTEXT_STACK_TOP]
    mov sp, x9
    mov x0, x2
    mov x29, 0
    SET_IN_DOMAIN
    blr x1
    SELF
    ldr x12, [x10, SELF_CURRENT]
    ldrb w9, [x12, CONTEXT_INLINE] /* then there are no registers to load */
    cbnz w9, 1f
    strb wzr, [x10, SELF_IN_DOMAIN]
    ldr x9, [x12, CONTEXT_ROOT_SP]
    mov sp, x9
    SET_ROOT_CHECKS
    mov x1, 0
.Lswitch_out:
    CALLEE_SAVED ldp, sp
    add sp, sp, REGISTERS_SIZE
    ret
1:  mov x5, OP_BAD_SWITCH
    b rob_ask_monitor
END rob_switch_in

/* void rob_switch_back(root_sp, udi), as root: makes rob_switch_in return a failure. */
INTERNAL rob_switch_back
    mov sp, x0
    mov x0, 0
    sxtw x1, w1
    b .Lswitch_out
END rob_switch_back

/* void rob_on_stack(sp, function), as root. */
INTERNAL rob_on_stack
    .cfi_undefined x30
    mov sp, x0
    mov x29, 0
    blr x1
    brk 1
END rob_on_stack
