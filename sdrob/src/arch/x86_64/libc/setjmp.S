/* setjmp and longjmp within a domain. libc's longjmp writes to the thread's descriptor and trusts
 * the buffer, so a domain uses these, which neither save nor restore the signal mask. */
#include <cet.h>

#include "base/abi.h"

/* The buffer holds the six callee-saved registers, then these. */
#define SAVED_RSP 48
#define SAVED_PC 56
#define BUFFER_SIZE 64

/* Entry: as the libc function. Root goes to it with the stack untouched. */
        .macro  DISPATCH name, own
        .globl  sdrob_libc_\name
        .type   sdrob_libc_\name, @function
sdrob_libc_\name:
        _CET_ENDBR
        movq    sdrob_checks@gottpoff(%rip), %rax
        cmpq    $0, %fs:SDROB_CHECKS_ERRNO(%rax)
        jne     \own
        jmp     *\name@GOTPCREL(%rip)
        .size   sdrob_libc_\name, . - sdrob_libc_\name
        .endm

        .text
        .cfi_startproc
        .irp    name, setjmp, _setjmp, __sigsetjmp
        DISPATCH \name, save
        .endr
        .irp    name, longjmp, _longjmp, siglongjmp, __longjmp_chk
        DISPATCH \name, restore
        .endr
        .cfi_endproc

/* Entry: %rdi is the buffer, (%rsp) the caller's return address. */
        .type   save, @function
save:   .cfi_startproc
        pushq   %rbp
        .cfi_adjust_cfa_offset 8
        movq    %rsp, %rdx
        pushq   %rdi
        pushq   %rdi
        .cfi_adjust_cfa_offset 16
        movl    $BUFFER_SIZE, %esi
        call    sdrob_require_writable@PLT
        movq    (%rsp), %rdi
        addq    $24, %rsp
        .cfi_adjust_cfa_offset -24
        movq    %rbx, 0(%rdi)
        movq    %rbp, 8(%rdi)
        movq    %r12, 16(%rdi)
        movq    %r13, 24(%rdi)
        movq    %r14, 32(%rdi)
        movq    %r15, 40(%rdi)
        leaq    8(%rsp), %rax
        movq    %rax, SAVED_RSP(%rdi)
        movq    (%rsp), %rax
        movq    %rax, SAVED_PC(%rdi)
        xorl    %eax, %eax
        ret
        .cfi_endproc
        .size   save, . - save

/* Entry: %rdi is the buffer, %esi the value. The stack pointer and the target are read once, into
 * registers that survive their check. */
        .type   restore, @function
restore:
        .cfi_startproc
        pushq   %rbp
        .cfi_adjust_cfa_offset 8
        .cfi_offset %rbp, -16
        movq    %rdi, %r12
        movl    %esi, %r13d
        movq    SAVED_RSP(%rdi), %r14
        movq    SAVED_PC(%rdi), %r15
        movq    %r14, %rdi
        movq    %r15, %rsi
        movq    %rsp, %rdx
        call    sdrob_judge_longjmp
        cmpl    $1, %r13d
        adcl    $0, %r13d
        movl    %r13d, %eax
        movq    %r14, %rdx
        movq    %r15, %rcx
        movq    0(%r12), %rbx
        movq    8(%r12), %rbp
        movq    24(%r12), %r13
        movq    32(%r12), %r14
        movq    40(%r12), %r15
        movq    16(%r12), %r12
        movq    %rdx, %rsp
        notrack jmp *%rcx
        .cfi_endproc
        .size   restore, . - restore

        .section .note.GNU-stack, "", @progbits
