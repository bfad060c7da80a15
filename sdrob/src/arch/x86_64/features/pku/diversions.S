/* Each piece is called in place of a function, with its caller's rights, and jumps on with all the
 * arguments and the stack as they were. */
#include "features/pku/diversions.h"
#include "macros.inc"

INTERNAL rob_diversion_code
    .set piece, 0
    .rept DIVERSIONS
    endbr64
    leaq rob_diversions + piece * DIVERSION_SIZE(%rip), %r11
    {disp32} jmp choose
    .set piece, piece + 1
    .org rob_diversion_code + piece * DIVERSION_CODE_SIZE
    .endr

/* %r11 is the record. A trusted domain has root's rights, and is treated as root. */
choose:
    SELF
    cmpb $0, %fs:SELF_IN_DOMAIN(%r10)
    je as_root
    movq %rax, -8(%rsp)
    movl %fs:SELF_PKRU_DOMAIN(%r10), %eax
    cmpl %fs:SELF_PKRU_GATE(%r10), %eax
    movq -8(%rsp), %rax
    je as_root
    jmp *DIVERSION_WRAPPER(%r11)
as_root:
    cmpb $0, DIVERSION_TAKES_BLOCK(%r11)
    jne by_address
    jmp *DIVERSION_FUNCTION(%r11)

/* Such a function has at most three arguments. */
by_address:
    .irp register, rdi, rsi, rdx, r11, r11
    pushq %\register
    .cfi_adjust_cfa_offset 8
    .endr
    call sdrob_is_heap@PLT
    .irp register, r11, r11, rdx, rsi, rdi
    popq %\register
    .cfi_adjust_cfa_offset -8
    .endr
    testb %al, %al
    jz 1f
    jmp *DIVERSION_WRAPPER(%r11)
1:  jmp *DIVERSION_FUNCTION(%r11)
END rob_diversion_code

    .bss
    .p2align 3
LABEL rob_diversions
    .zero DIVERSIONS * DIVERSION_SIZE
