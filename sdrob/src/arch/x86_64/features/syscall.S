/* A system call that strict mode allows a domain. */
#include "macros.inc"

/* long rob_syscall_as_domain(const long call[7]), as root: the number, then the arguments. On pku
 * the kernel sees the domain's PKRU, so it writes only where the domain may. */
INTERNAL rob_syscall_as_domain
    movq %rdi, %r11
    SELF
    cmpb $0, %fs:SELF_KEYED(%r10)
    je 1f
    LOAD_PKRU SELF_PKRU_DOMAIN
1:  movq (%r11), %rax
    movq 8(%r11), %rdi
    movq 16(%r11), %rsi
    movq 24(%r11), %rdx
    movq 32(%r11), %r10
    movq 40(%r11), %r8
    movq 48(%r11), %r9
    syscall
    movq %rax, %rsi
    SELF
    cmpb $0, %fs:SELF_KEYED(%r10)
    je 2f
    LOAD_PKRU_AS_ROOT SELF_PKRU_SIGNAL
2:  movq %rsi, %rax
    ret
END rob_syscall_as_domain
