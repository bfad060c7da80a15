/* What switch.S and signal.S share. */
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

    .section .note.GNU-stack, "", @progbits
    .text
