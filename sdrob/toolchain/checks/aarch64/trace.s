// Appended to each object built with --sdrob-trace. Called between two instructions, with the
// program's x30 in x10; calls sdrob_store_hook and preserves every other register and flag.
        .text
        .p2align 2
        .type   sdrob_trace, %function
sdrob_trace:
.Lsdrob_trace:
        stp     x29, x30, [sp, -16]!
        mov     x29, sp
        mrs     x14, nzcv
        .irp    n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18
        str     x\n, [sp, -16]!
        .endr
        .irp    n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31
        str     q\n, [sp, -16]!
        .endr
        bl      sdrob_store_hook
        .irp    n, 31,30,29,28,27,26,25,24,23,22,21,20,19,18,17,16,15,14,13,12,11,10,9,8,7,6,5,4,3,2,1,0
        ldr     q\n, [sp], 16
        .endr
        .irp    n, 18, 17, 16, 15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0
        ldr     x\n, [sp], 16
        .endr
        msr     nzcv, x14
        ldp     x29, x30, [sp], 16
        ret
        .size   sdrob_trace, . - sdrob_trace
