/* sdrob_init, sdrob_enter and sdrob_exit, under the rules of switch.S. */
#include "features/cpu.h"
#include "macros.inc"

/* Just after a call: pushes a struct registers that describes the return from it, leaving the stack
 * aligned and the structure at (%rsp). */
.macro CAPTURE
    subq $REGISTERS_SIZE + 8, %rsp
    .cfi_adjust_cfa_offset REGISTERS_SIZE + 8
    movq %rbx, REGISTERS_RBX(%rsp)
    movq %rbp, REGISTERS_FP(%rsp)
    movq %r12, REGISTERS_R12(%rsp)
    movq %r13, REGISTERS_R13(%rsp)
    movq %r14, REGISTERS_R14(%rsp)
    movq %r15, REGISTERS_R15(%rsp)
    leaq REGISTERS_SIZE + 16(%rsp), %rax
    movq %rax, REGISTERS_SP(%rsp)
    movq REGISTERS_SIZE + 8(%rsp), %rax
    movq %rax, REGISTERS_PC(%rsp)
.endm

/* int sdrob_init(udi, options), with the caller's rights and stack. */
FUNCTION sdrob_init
    endbr64
    CAPTURE
    movq %rsp, %rdx
    call rob_init_from
    addq $REGISTERS_SIZE + 8, %rsp
    .cfi_adjust_cfa_offset -(REGISTERS_SIZE + 8)
    ret
END sdrob_init

/* int sdrob_enter(udi), with the caller's rights and stack. On success the monitor has moved the
 * captured registers to the domain's stack. */
FUNCTION sdrob_enter
    endbr64
    CAPTURE
    movq %rsp, %rsi
    call rob_enter_from
    movq %rsp, %rdi
    movl %eax, %esi
    testl %eax, %eax
    jz rob_resume_domain
    addq $REGISTERS_SIZE + 8, %rsp
    .cfi_adjust_cfa_offset -(REGISTERS_SIZE + 8)
    ret
END sdrob_enter

/* void sdrob_exit(void), on the domain's stack with the domain's rights. rob_exit_from fills a
 * struct registers on root's stack, and says whether the parent is a domain. */
FUNCTION sdrob_exit
    endbr64
    SELF
    cmpb $0, %fs:SELF_IN_DOMAIN(%r10)
    je 1f
    CALL_OUT
    subq $REGISTERS_SIZE, %rsp
    movq %rbx, REGISTERS_RBX(%rsp)
    movq %r12, REGISTERS_R12(%rsp)
    movq %r13, REGISTERS_R13(%rsp)
    movq %r14, REGISTERS_R14(%rsp)
    movq %r15, REGISTERS_R15(%rsp)
    movq %rsp, %rdi
    call rob_exit_from
    movq %rsp, %rdi
    xorl %esi, %esi
    testb %al, %al
    jnz rob_resume_domain
    jmp rob_resume_root
1:  ret
END sdrob_exit

/* Loads the struct registers at %rdi, leaving its pc in %rdi. */
.macro RESTORE
    movq REGISTERS_RBX(%rdi), %rbx
    movq REGISTERS_FP(%rdi), %rbp
    movq REGISTERS_R12(%rdi), %r12
    movq REGISTERS_R13(%rdi), %r13
    movq REGISTERS_R14(%rdi), %r14
    movq REGISTERS_R15(%rdi), %r15
    movq REGISTERS_SP(%rdi), %rax
    movq REGISTERS_PC(%rdi), %rdi
    movq %rax, %rsp
.endm

/* void rob_resume_root(registers, result), as root. Ends in a return, which keeps the processor's
 * return predictions balanced on the way out of sdrob_exit. */
INTERNAL rob_resume_root
    .cfi_undefined %rip
    RESTORE
    pushq %rdi
    movl %esi, %eax
    ret
END rob_resume_root

/* void rob_resume_domain(registers, result), as root: continues in the current context. */
INTERNAL rob_resume_domain
    .cfi_undefined %rip
    SELF
    movq %fs:SELF_CURRENT(%r10), %r11
    SET_CHECKS CONTEXT_CHECKS(%r11), %rax
    RESTORE
    movw $STATE_DOMAIN, %fs:SELF_STATE(%r10)
    cmpb $0, %fs:SELF_KEYED(%r10)
    je 1f
    LOAD_PKRU SELF_PKRU_DOMAIN
1:  pushq %rdi
    movl %esi, %eax
    ret
END rob_resume_domain
