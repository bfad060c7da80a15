/* Part of control_flow.c: bad frame and stack pointers on AArch64. */

/* What the epilogue of a frame of variable size does. */
static long frame_pointer(void *victim) {
    replace_frame_pointer(victim);
    __asm__ volatile("mov sp, x29; str xzr, [sp]" : : : "memory");
    return 0;
}

static long stack_pointer(void *victim) {
    __asm__ volatile("and sp, %0, -16; str %0, [sp]" : : "r"((char *)victim + 64) : "memory");
    return 0;
}

static long misaligned_stack_pointer(void *victim) {
    __asm__ volatile("sub sp, sp, 8; brk 1");
    return !victim;
}
