/* What the assembly files share. */
#include "base/abi.h"
#include "layout.h"

.macro FUNCTION name
    .globl \name
    .type \name, %function
    .p2align 4
\name:
    .cfi_startproc
    hint 34 /* bti c */
.endm

.macro INTERNAL name
    .hidden \name
    FUNCTION \name
.endm

.macro END name
    .cfi_endproc
    .size \name, . - \name
.endm

/* Points a register to one of this thread's variables. Clobbers x14. */
.macro LOCATE register, variable
    adrp x14, :gottprel:\variable
    ldr x14, [x14, :gottprel_lo12:\variable]
    mrs \register, tpidr_el0
    add \register, \register, x14
.endm

/* Afterwards x10 points to rob_self and x11 to sdrob_checks. */
.macro SELF
    mrs x9, tpidr_el0
    adrp x10, :gottprel:rob_self
    ldr x10, [x10, :gottprel_lo12:rob_self]
    adrp x11, :gottprel:sdrob_checks
    ldr x11, [x11, :gottprel_lo12:sdrob_checks]
    add x10, x10, x9
    add x11, x11, x9
.endm

/* Copies a struct sdrob_checks into the thread's. Needs SELF; clobbers v16-v18. */
.macro SET_CHECKS from
    ld1 {v16.16b - v18.16b}, [\from]
    st1 {v16.16b - v18.16b}, [x11]
.endm

.macro SET_ROOT_CHECKS
    adrp x9, rob_root_checks
    add x9, x9, :lo12:rob_root_checks
    SET_CHECKS x9
.endm

/* The last step towards a domain. Needs SELF. */
.macro SET_IN_DOMAIN
    mov w9, 1
    strb w9, [x10, SELF_IN_DOMAIN]
.endm

/* The first half of a call out of a domain. Needs SELF, and keeps x0-x7. Afterwards x12 is the
 * context, and sp points to a struct callout below its root_sp. */
.macro CALL_OUT
    .cfi_undefined x30
    strb wzr, [x10, SELF_IN_DOMAIN]
    ldr x12, [x10, SELF_CURRENT]
    mov x13, sp
    ldr x9, [x12, CONTEXT_ROOT_SP]
    sub sp, x9, CALLOUT_SIZE
    stp x29, x30, [sp]
    stp x10, x11, [sp, CALLOUT_THREAD]
    str x13, [sp, CALLOUT_SP]
    SET_ROOT_CHECKS
.endm

/* Goes to a function of libc's without the lazy binder. Clobbers x16. */
.macro JUMP_TO name
    adrp x16, :got:\name
    ldr x16, [x16, :got_lo12:\name]
    br x16
.endm

.macro OPEN_FRAME size
    stp x29, x30, [sp, -\size]!
    .cfi_def_cfa_offset \size
    .cfi_offset x29, -\size
    .cfi_offset x30, 8 - \size
    mov x29, sp
.endm

.macro CLOSE_FRAME size
    ldp x29, x30, [sp], \size
    .cfi_def_cfa_offset 0
    .cfi_restore x29
    .cfi_restore x30
.endm

/* OPEN_FRAME, with the three words of own_frame.h's FRAME at x29. Clobbers x14. */
.macro OPEN_WRAPPER_FRAME size
    OPEN_FRAME \size
    add x14, sp, \size
    str x14, [sp, 16]
.endm

/* Stores (stp) or loads (ldp) the callee-saved registers, at the start of a struct registers. */
.macro CALLEE_SAVED operation, base
    \operation x19, x20, [\base, 0]
    \operation x21, x22, [\base, 16]
    \operation x23, x24, [\base, 32]
    \operation x25, x26, [\base, 48]
    \operation x27, x28, [\base, 64]
    \operation x29, x30, [\base, REGISTERS_FP]
    \operation d8, d9, [\base, REGISTERS_VECTORS]
    \operation d10, d11, [\base, REGISTERS_VECTORS + 16]
    \operation d12, d13, [\base, REGISTERS_VECTORS + 32]
    \operation d14, d15, [\base, REGISTERS_VECTORS + 48]
.endm

/* Every function starts with a landing pad, so the linker may turn on BTI and signed returns. */
    .section .note.gnu.property, "a"
    .p2align 3
    .long 4, 16, 5 /* the sizes of the name and the contents; NT_GNU_PROPERTY_TYPE_0 */
    .asciz "GNU"
    .long 0xc0000000, 4, 3, 0 /* GNU_PROPERTY_AARCH64_FEATURE_1_AND: BTI and PAC */

    .section .note.GNU-stack, "", %progbits
    .text
