/* Leaves no trace of a vault in the registers. */
#include "macros.inc"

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
