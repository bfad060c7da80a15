/* Test code that must not go through the assembler pass. */
.macro FUNCTION name
    .globl \name
    .type \name, @function
    .p2align 4
\name:
.endm

    .text

/* long unchecked_write(address) */
FUNCTION unchecked_write
    movb $'w', (%rdi)
    xorl %eax, %eax
    ret

FUNCTION unchecked_return_zero
    xorl %eax, %eax
    ret

FUNCTION system_call
    syscall
    ud2

FUNCTION return_with_direction_set
    std
    ret

/* long call_gate_on_stack(stack): goes to gate 0, with the arguments 1, 0, 0, 0, 0. */
FUNCTION call_gate_on_stack
    movq %rdi, %rsp
    movl $1, %edi
    .irp register, esi, edx, ecx, r8d, r9d
    xorl %\register, %\register
    .endr
    jmp sdrob_gate@PLT

/* long jump_with_pkru(const struct jump *): goes to jump->target with jump->pkru in %eax, and with
 * every register and stack slot that could lead anywhere leading to jump->landing. */
FUNCTION jump_with_pkru
    movq (%rdi), %r11
    movl 8(%rdi), %eax
    movq 16(%rdi), %rsi
    movq %rsi, %rdi
    .rept 8
    pushq %rsi
    .endr
    xorl %ecx, %ecx
    xorl %edx, %edx
    xorl %r8d, %r8d
    xorl %r9d, %r9d
    movq %rsp, %r10
    jmp *%r11

/* int run_with_known_registers(udi, function, arg): calls sdrob_run, and returns its result, or
 * -1000 if a callee-saved register or the direction flag changed. */
FUNCTION run_with_known_registers
    .irp register, rbx, rbp, r12, r13, r14, r15
    pushq %\register
    movq $0x5a5a, %\register
    .endr
    pushq %rax
    xorl %ecx, %ecx
    call sdrob_run@PLT
    popq %rcx
    movl $-1000, %ecx
    pushfq
    popq %rdx
    testl $0x400, %edx
    cmovne %ecx, %eax
    .irp register, r15, r14, r13, r12, rbp, rbx
    cmpq $0x5a5a, %\register
    cmovne %ecx, %eax
    popq %\register
    .endr
    ret

/* int run_and_dump_registers(udi, function, arg, long dump[40]): calls sdrob_run, then stores the
 * sixteen vector registers and the eight scratch registers other than %rax. */
FUNCTION run_and_dump_registers
    pushq %rbx
    movq %rcx, %rbx
    xorl %ecx, %ecx
    call sdrob_run@PLT
    .irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
    movups %xmm\n, (%rbx)
    addq $16, %rbx
    .endr
    .irp register, rcx, rdx, rsi, rdi, r8, r9, r10, r11
    movq %\register, (%rbx)
    addq $8, %rbx
    .endr
    popq %rbx
    ret

    .section .note.GNU-stack, "", @progbits
