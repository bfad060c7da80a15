#include "macros.inc"

/* void rob_cpu_wipe(void). A write to a vector register also zeroes the rest of SVE's. */
INTERNAL rob_cpu_wipe
    .irp n, 0, 1, 2, 3, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31
    movi v\n\().2d, 0
    .endr
    .irp n, 8, 9, 10, 11, 12, 13, 14, 15 /* only the low half is the caller's */
    fmov d\n, d\n
    .endr
    .irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18
    mov x\n, 0
    .endr
    ret
END rob_cpu_wipe
