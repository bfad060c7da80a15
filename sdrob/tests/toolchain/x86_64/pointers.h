/* Part of control_flow.c: bad frame and stack pointers on x86-64. */

/* With an array of variable size, the frame pointer cannot be recomputed. */
static long frame_pointer(void *victim) {
    char array[OPAQUE(16)];
    volatile long local;
    OPAQUE(array)[0] = 0;
    replace_frame_pointer(victim);
    local = 1;
    return local;
}

static long stack_pointer(void *victim) {
    __asm__ volatile("mov %0, %%rsp; push %0" : : "r"((char *)victim + 64) : "memory");
    return 0;
}

static long misaligned_stack_pointer(void *victim) {
    __asm__ volatile("lea -3(%%rsp), %%rax; mov %%rax, %%rsp; ud2" : : : "rax");
    return !victim;
}
