/* Part of behaviours.c: what a check must preserve on AArch64. */

/* The link register and the linker's two registers are in use across each kind of check. */
static long live_state(void *scratch) {
    long result;
    __asm__ volatile("mov x16, 5; mov x17, 6; mov x30, 7; mov x9, sp\n"
                     "stp x16, x17, [%1]; mov sp, x9; str x30, [%1, x16, lsl 3]\n"
                     "1: ldxr x9, [%1]; add x9, x9, x17; stxr w11, x9, [%1]; cbnz w11, 1b\n"
                     "ldr x9, [%1]; madd x9, x9, x16, x17; add %0, x9, x30"
                     : "=r"(result)
                     : "r"(scratch)
                     : "x9", "x11", "x16", "x17", "x30", "memory");
    return result;
}

/* The address is made after the comparison, so the check cannot move above that. */
static long live_flags(void *scratch) {
    static const int operands[] = {0, 1, -1, INT32_MAX, INT32_MIN};
    long digest = 0;
    for (int i = 0; i < 25; i++) {
        __asm__ volatile("cmp %w1, %w2; mov x9, %0; str xzr, [x9]; mrs x11, nzcv; str x11, [x9]"
                         :
                         : "r"(scratch), "r"(operands[i / 5]), "r"(operands[i % 5])
                         : "x9", "x11", "cc", "memory");
        digest = mix_bytes(digest, scratch, 8);
    }
    return digest;
}
