/* Every switch of rights between root and a domain, except those of signals.
 *
 * Towards a domain the order is: sdrob_checks, the stack, in_domain, PKRU. Towards root it is PKRU,
 * in_domain, the stack, sdrob_checks. So whenever in_domain is set, a fault or a signal may roll
 * back, and no privileged instruction uses a stack that a domain chose. */
#include "macros.inc"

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
2:  movq $ERR_STATE, %rax
    ret
END sdrob_gate

/* long rob_ask_monitor(a, b, c, d, e, request): as sdrob_gate, for the monitor's own requests. */
INTERNAL rob_ask_monitor
    SELF
    CALL_OUT
    call rob_serve_domain
    CALL_BACK
END rob_ask_monitor

/* long rob_attend(unused), in a domain. */
INTERNAL rob_attend
    movl $OP_ATTEND, %r9d
    jmp rob_ask_monitor
END rob_attend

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

/* void rob_load_gate_pkru(void), as root. */
INTERNAL rob_load_gate_pkru
    SELF
    LOAD_PKRU_AS_ROOT SELF_PKRU_GATE
    ret
END rob_load_gate_pkru
