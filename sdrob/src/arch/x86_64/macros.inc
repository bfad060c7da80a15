/* What the assembly files share. */
#include "base/abi.h"
#include "layout.h"

.macro FUNCTION name
    .globl \name
    .type \name, @function
    .p2align 4
\name:
    .cfi_startproc
.endm

.macro INTERNAL name
    .hidden \name
    FUNCTION \name
.endm

.macro LABEL name
    .globl \name
    .hidden \name
\name:
.endm

.macro END name
    .cfi_endproc
    .size \name, . - \name
.endm

/* Afterwards %fs:FIELD(%r10) is a field of rob_self. */
.macro SELF
    movq rob_self@gottpoff(%rip), %r10
.endm

#ifndef SDROB_TESTING
.macro REFUSE_IF_UNEQUAL
    {disp32} jne rob_bad_switch
.endm
#else
.macro REFUSE_IF_UNEQUAL
    {disp32} jne .Lunequal\@
.Lunequal\@:
    je .Lgo_on\@
    cmpb $0, rob_checks_pkru(%rip)
    jne rob_bad_switch
.Lgo_on\@:
.endm
#endif

/* The library's only WRPKRU: loads PKRU from a field of rob_self. A domain may jump straight to the
 * instruction, so the value is compared afterwards, through a freshly loaded %r10, and the code
 * that follows each use trusts no other register. Needs SELF; clobbers %rax, %rcx and %rdx. */
.macro LOAD_PKRU field
#if HAS_PKU
    movl %fs:\field(%r10), %eax
    xorl %ecx, %ecx
    xorl %edx, %edx
.Lwrpkru\@:
    wrpkru
    SELF
    cmpl %fs:\field(%r10), %eax
    REFUSE_IF_UNEQUAL
    .pushsection sdrob_wrpkru, "a"
    .balign 4
    .long .Lwrpkru\@ - .
    .popsection
#endif
.endm

/* LOAD_PKRU for code that only root may run. A domain cannot clear in_domain. */
.macro LOAD_PKRU_AS_ROOT field
    LOAD_PKRU \field
    cmpb $0, %fs:SELF_IN_DOMAIN(%r10)
    REFUSE_IF_UNEQUAL
.endm

/* Clears the direction and alignment-check flags, which a domain on pku may have left set. Needs a
 * trusted stack; clobbers %r11. */
.macro CLEAN_FLAGS
    pushfq
    popq %r11
    testl $0x40400, %r11d
    jz .Lclean\@
    pushq $2
    popfq
.Lclean\@:
.endm

/* Copies a struct sdrob_checks into the thread's. Clobbers the scratch register and %xmm13-15. */
.macro SET_CHECKS from, scratch
    movq sdrob_checks@gottpoff(%rip), \scratch
    movups \from, %xmm13
    movups 16+\from, %xmm14
    movups 32+\from, %xmm15
    movups %xmm13, %fs:(\scratch)
    movups %xmm14, %fs:16(\scratch)
    movups %xmm15, %fs:32(\scratch)
.endm

/* Leaves the running domain for root's stack. Needs SELF and root's PKRU. Afterwards %r10 is the
 * context and %rax the domain's stack pointer. */
.macro TO_ROOT
    movw $STATE_ROOT, %fs:SELF_STATE(%r10)
    movq %fs:SELF_CURRENT(%r10), %r10
    movq %rsp, %rax
    movq CONTEXT_ROOT_SP(%r10), %rsp
.endm

/* The first half of a call out of a domain: arguments in %rdi, %rsi, %rdx, %rcx, %r8 and %r9, all
 * kept. Afterwards %r10 is the context, and a struct callout lies below its root_sp. On pku the
 * domain's stack is never read with root's rights, so the callout holds no return address. */
.macro CALL_OUT
    cmpb $0, %fs:SELF_KEYED(%r10)
    jne .Lkeyed\@
    movq (%rsp), %r11
    .cfi_undefined %rip
    TO_ROOT
.Lraised\@:
    pushq %rax
    pushq %r11
    pushq %rbp
    pushq %rbp
    SET_CHECKS rob_root_checks(%rip), %rax
    .subsection 1
.Lkeyed\@:
    movq %rcx, %xmm13
    movq %rdx, %r11
    LOAD_PKRU SELF_PKRU_GATE
    movq %xmm13, %rcx
    movq %r11, %rdx
    TO_ROOT
    CLEAN_FLAGS
    xorl %r11d, %r11d
    jmp .Lraised\@
    .subsection 0
.endm

    .section .note.GNU-stack, "", @progbits
    .text
