/* Every switch of rights between root and a domain, except those of signals.
 *
 * Towards a domain the order is: sdrob_checks, the stack, in_domain, PKRU. Towards root it is PKRU,
 * in_domain, the stack, sdrob_checks. So whenever in_domain is set, a fault or a signal may roll
 * back, and no privileged instruction uses a stack that a domain chose. */
#include "macros.inc"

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

/* The second half: returns %rax to the domain. */
.macro CALL_BACK
    SELF
    movq %fs:SELF_CURRENT(%r10), %r11
    SET_CHECKS CONTEXT_CHECKS(%r11), %rcx
    movq 16(%rsp), %rsi
    movq 24(%rsp), %rsp
    movw $STATE_DOMAIN, %fs:SELF_STATE(%r10)
    cmpw $0, %fs:SELF_ATTENTION(%r10) /* and SELF_KEYED */
    jne call_back_slowly
    cmpq %rsi, (%rsp) /* a gate may have been asked to write over the return address */
    jne rob_bad_switch
    ret
.endm

/* long sdrob_gate(a, b, c, d, e, index), on the domain's stack with the domain's rights. The gate
 * is a C function, so it neither reads nor changes the domain's callee-saved registers. */
FUNCTION sdrob_gate
    endbr64
    SELF
    cmpb $0, %fs:SELF_IN_DOMAIN(%r10)
    je 2f
    CALL_OUT
    cmpq CONTEXT_GATE_COUNT(%r10), %r9
    jae 1f
    movq CONTEXT_GATES(%r10), %rax
    call *(%rax,%r9,8)
    CALL_BACK
1:  movl $OP_BAD_GATE, %r9d
    call rob_serve_domain
2:  jmp rob_gate_outside_domain
END sdrob_gate

/* long rob_ask_monitor(a, b, c, d, e, request): as sdrob_gate, for the monitor's own requests. */
INTERNAL rob_ask_monitor
    SELF
    CALL_OUT
    call rob_serve_domain
    CALL_BACK
END rob_ask_monitor

/* CALL_BACK on pku, or when a tick has asked for attention. On the domain's stack, with SELF. */
call_back_slowly:
    movq %rax, %rdi
    cmpb $0, %fs:SELF_KEYED(%r10)
    jne 1f
    cmpq %rsi, (%rsp)
    jne rob_bad_switch
    jmp 2f
1:  LOAD_PKRU SELF_PKRU_DOMAIN
2:  movl $OP_ATTEND, %r9d
    cmpb $0, %fs:SELF_ATTENTION(%r10)
    jne rob_ask_monitor
    movq %rdi, %rax
    ret

/* A switch that was entered in the middle, or whose return address changed. PKRU and all registers
 * are the domain's choice. */
LABEL rob_bad_switch
    movl $OP_BAD_SWITCH, %r9d
    jmp rob_ask_monitor

/* struct outcome rob_switch_in(context, function, arg), as root. The context is current. Root's
 * registers wait on root's stack, above root_sp. Returns the function's value in %rax and, in %rdx,
 * 0 or the index of the domain that failed. */
INTERNAL rob_switch_in
    pushq %rbp
    pushq %rbx
    pushq %r12
    pushq %r13
    pushq %r14
    pushq %r15
    pushq %r15
    .cfi_undefined %rip
    movq %rsp, CONTEXT_ROOT_SP(%rdi)
    SELF
    SET_CHECKS CONTEXT_CHECKS(%rdi), %rax
    movq CONTEXT_STACK_TOP(%rdi), %rsp
    movq %rdx, %rdi
    xorl %ebp, %ebp
    movw $STATE_DOMAIN, %fs:SELF_STATE(%r10)
    cmpb $0, %fs:SELF_KEYED(%r10)
    jne 2f
    call *%rsi
    movq %rax, %rsi
    SELF
    TO_ROOT
1:  SET_CHECKS rob_root_checks(%rip), %rax
    movq %rsi, %rax
    xorl %edx, %edx
switch_out:
    popq %r15
    popq %r15
    popq %r14
    popq %r13
    popq %r12
    popq %rbx
    popq %rbp
    ret
2:  LOAD_PKRU SELF_PKRU_DOMAIN
    call *%rsi
    movq %rax, %rsi
    SELF
    LOAD_PKRU SELF_PKRU_GATE
    movq %fs:SELF_CURRENT(%r10), %rax
    cmpb $0, CONTEXT_INLINE(%rax) /* then there are no registers to pop */
    jne rob_bad_switch
    TO_ROOT
    CLEAN_FLAGS
    jmp 1b
END rob_switch_in

/* void rob_switch_back(root_sp, udi), as root: makes rob_switch_in return a failure. */
INTERNAL rob_switch_back
    movq %rdi, %rsp
    movl %esi, %edx
    xorl %eax, %eax
    jmp switch_out
END rob_switch_back

/* void rob_on_stack(sp, function), as root. Forgets what the failed code left in the x87 stack. */
INTERNAL rob_on_stack
    .cfi_undefined %rip
    movq %rdi, %rsp
    xorl %ebp, %ebp
    emms
    call *%rsi
    ud2
END rob_on_stack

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

/* void rob_load_gate_pkru(void), as root. */
INTERNAL rob_load_gate_pkru
    SELF
    LOAD_PKRU_AS_ROOT SELF_PKRU_GATE
    ret
END rob_load_gate_pkru

/* void rob_wipe_registers(level): zeroes every register that a call may change. The level is 0 for
 * SSE, 1 for AVX and 2 for AVX-512. */
INTERNAL rob_wipe_registers
    .irp n, 0, 1, 2, 3, 4, 5, 6, 7
    pxor %mm\n, %mm\n
    .endr
    emms
    .irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
    pxor %xmm\n, %xmm\n
    .endr
    cmpl $1, %edi
    jb 1f
    vzeroall
    je 1f
    .irp n, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31
    vpxord %zmm\n, %zmm\n, %zmm\n
    .endr
    .irp n, 0, 1, 2, 3, 4, 5, 6, 7
    kxorw %k\n, %k\n, %k\n
    .endr
1:
    .irp register, eax, ecx, edx, esi, edi, r8d, r9d, r10d, r11d
    xorl %\register, %\register
    .endr
    ret
END rob_wipe_registers
