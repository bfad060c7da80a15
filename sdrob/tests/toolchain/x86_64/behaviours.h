/* Part of behaviours.c: what a check must preserve on x86-64. */

/* The flags, both scratch registers and the red zone are in use across a store whose check cannot
 * be moved. */
static long live_state(void *scratch) {
    long result;
    __asm__ volatile("movq $40, -120(%%rsp); mov $5, %%r10d; mov $6, %%r11d; stc\n"
                     "1: movq %%r10, (%1); adc %%r10, %%r11; jc 1b\n"
                     "add -120(%%rsp), %%r11; mov %1, %%r10; mov %%r11, 8(%%r10)\n"
                     "mov %1, %%r11; addq $1, 8(%%r11); mov 8(%%r11), %0"
                     : "=r"(result)
                     : "r"(scratch)
                     : "r10", "r11", "cc", "memory");
    return result;
}

/* Overflow, sign and carry in turn survive a check whose address register is %rax. */
static long live_flags(void *scratch) {
    static const int operands[] = {0, 1, -1, INT32_MAX, INT32_MIN};
    long digest = 0;
    for (int i = 0; i < 25; i++) {
        __asm__ volatile("cmp %1, %2; mov %0, %%rax; seto (%%rax); sets 1(%%rax); setc 2(%%rax)\n"
                         "setz 3(%%rax); setp 4(%%rax)"
                         :
                         : "r"(scratch), "r"(operands[i / 5]), "r"(operands[i % 5])
                         : "rax", "cc", "memory");
        digest = mix_bytes(digest, scratch, 5);
    }
    return digest;
}
