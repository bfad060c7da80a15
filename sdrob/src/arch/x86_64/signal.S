/* The switches of rights that signals make. */
#include "macros.inc"

/* The last jump back into a domain has no free register, and cannot trust the domain's stack. This
 * word of the thread's control block is reserved for -fsplit-stack, and no domain can write it.
 * iretq would do without it, but QEMU 7 reads its operands as the kernel, and faults. */
#define TCB_SCRATCH 0x70

/* The handler of every signal that the library knows of: (number, info, context), on the signal
 * stack. On pku the kernel has opened key 0 alone, so the stack may be unusable until PKRU is
 * loaded. A domain that jumps here faults on the first store, or fails the check after WRPKRU. */
INTERNAL rob_signal_entry
    endbr64
    SELF
    movzbl %fs:SELF_IN_DOMAIN(%r10), %r8d
    movw $STATE_ROOT, %fs:SELF_STATE(%r10)
LABEL rob_signal_entered
    movl rob_signal_pkru(%rip), %eax
    cmpl $-1, %eax
    je 1f
    movl %eax, %fs:SELF_PKRU_SIGNAL(%r10)
    movq %rdx, %r9
    LOAD_PKRU_AS_ROOT SELF_PKRU_SIGNAL
    movq %r9, %rdx
1:  CLEAN_FLAGS
    movl %r8d, %ecx
    pushq %rbp
    .cfi_def_cfa_offset 16
    .cfi_offset %rbp, -16
    movq %rsp, %rbp
    .cfi_def_cfa_register %rbp
    andq $-16, %rsp /* qemu-user 7 leaves it misaligned */
    call rob_handle_signal
    leave
    .cfi_def_cfa %rsp, 8
    ret
END rob_signal_entry

/* Where a signal that interrupted a domain returns to: as root, with %rsp at the thread's struct
 * continuation and every register that is not in it already the domain's. sigreturn itself thus
 * runs as root, and strict mode needs no code from which system calls are let through. A signal
 * that lands in here starts it again. */
INTERNAL rob_continue
    .cfi_undefined %rip
    popq %fs:TCB_SCRATCH
    SELF
    movw $STATE_DOMAIN, %fs:SELF_STATE(%r10)
    popq %rax
    testq %rax, %rax
    jz 1f
    LOAD_PKRU SELF_PKRU_DOMAIN
1:  popq %rax
    popq %rcx
    popq %rdx
    popq %r10
    popfq
    popq %rsp
    jmp *%fs:TCB_SCRATCH
LABEL rob_continue_end
END rob_continue
