/* What checked code refers to: the slow paths of the inline checks, and the
 * wrappers that must leave no frame of their own. */
#include <cet.h>

#include "base/abi.h"

        .macro  BEGIN name
        .p2align 4
        .globl  \name
        .type   \name, @function
\name:  .cfi_startproc
        _CET_ENDBR
        .endm

        .macro  END name
        .cfi_endproc
        .size   \name, . - \name
        .endm

        .macro  OPEN_FRAME
        pushq   %rbp
        .cfi_def_cfa_offset 16
        .cfi_offset %rbp, -16
        movq    %rsp, %rbp
        .cfi_def_cfa_register %rbp
        .endm

        .macro  CLOSE_FRAME
        leave
        .cfi_def_cfa %rsp, 8
        .cfi_restore %rbp
        .endm

/* Entry: between two instructions of checked code, below its red zone, with any stack alignment.
 * Only the flags are free. Calls handler(struct site *), whose layout is that of these pushes. */
        .macro  CALL_WITH_SITE handler
        OPEN_FRAME
        .irp    register, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11
        pushq   %\register
        .endr
        movq    %rsp, %rdi
        andq    $-16, %rsp
        call    \handler
        leaq    -72(%rbp), %rsp
        .irp    register, r11, r10, r9, r8, rdi, rsi, rdx, rcx, rax
        popq    %\register
        .endr
        CLOSE_FRAME
        ret
        .endm

        .text
        .irp    kind, store, string, stack, return
        BEGIN   sdrob_check_\kind
        CALL_WITH_SITE sdrob_judge_\kind
        END     sdrob_check_\kind
        .endr

/* Entry: before a call to %r11, which has no mark. %r10 and the flags are free. Root comes here for
 * every call into libc, so it leaves at once. */
        BEGIN   sdrob_check_call
        movq    sdrob_checks@gottpoff(%rip), %r10
        cmpq    $0, %fs:SDROB_CHECKS_CONFINED(%r10)
        jne     1f
        ret
1:      CALL_WITH_SITE sdrob_judge_call
        END     sdrob_check_call

/* Entry: as the libc function, with %rdi the destination and %rdx the size. The stack is lowest in
 * the window, so a range between the return address and the window's end is writable. */
        .irp    name, memcpy, memmove, memset
        BEGIN   sdrob_libc_\name
        movq    sdrob_checks@gottpoff(%rip), %rax
        movq    %fs:SDROB_CHECKS_SIZE(%rax), %rcx
        cmpq    $-1, %rcx
        je      1f
        addq    %fs:SDROB_CHECKS_LOW(%rax), %rcx
        subq    %rdi, %rcx
        jb      2f
        cmpq    %rdx, %rcx
        jb      2f
        leaq    8(%rsp), %rax
        cmpq    %rax, %rdi
        jb      2f
1:      jmp     *\name@GOTPCREL(%rip)
2:      OPEN_FRAME
        pushq   %rdi
        pushq   %rsi
        pushq   %rdx
        pushq   %rdx
        movq    %rdx, %rsi
        movq    %rbp, %rdx
        call    sdrob_require_writable@PLT
        movq    -8(%rbp), %rdi
        movq    -16(%rbp), %rsi
        movq    -24(%rbp), %rdx
        CLOSE_FRAME
        jmp     *\name@GOTPCREL(%rip)
        END     sdrob_libc_\name
        .endr

        .section .note.GNU-stack, "", @progbits
