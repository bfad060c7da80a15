# Appended to each object built with --sdrob-trace. Called between two instructions, below the red
# zone and with any stack alignment; calls sdrob_store_hook and preserves every register and flag.
        .text
        .type   sdrob_trace, @function
sdrob_trace:
.Lsdrob_trace:
        pushq   %rbp
        movq    %rsp, %rbp
        pushfq
        .irp    register, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11
        pushq   %\register
        .endr
        subq    $512, %rsp
        andq    $-16, %rsp
        fxsave64 (%rsp)
        emms
        call    *sdrob_store_hook@GOTPCREL(%rip)
        fxrstor64 (%rsp)
        leaq    -80(%rbp), %rsp
        .irp    register, r11, r10, r9, r8, rdi, rsi, rdx, rcx, rax
        popq    %\register
        .endr
        popfq
        popq    %rbp
        ret
        .size   sdrob_trace, . - sdrob_trace
