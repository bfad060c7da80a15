/* Part of extents.c: x86-64's kinds of store. */

#define STORE(instruction)                                                                         \
    __asm__ volatile(instruction : : "D"(p) : "rax", "rcx", "rdx", "xmm0", "st", "cc", "memory")
#define REPEAT(instruction, times)                                                                 \
    long count = (times);                                                                          \
    const char *from = "source";                                                                   \
    __asm__ volatile(instruction : "+D"(p), "+S"(from), "+c"(count) : : "memory")

#define INSTRUCTIONS(X)                                                                            \
    X(byte, 1, STORE("movb $1, (%%rdi)"))                                                          \
    X(word, 2, STORE("incw (%%rdi)"))                                                              \
    X(unsuffixed, 4, STORE("xor %%eax, (%%rdi)"))                                                  \
    X(exchange, 8, STORE("xchg (%%rdi), %%rax"))                                                   \
    X(condition, 1, STORE("cmp %%eax, %%ecx; sete (%%rdi)"))                                       \
    X(locked, 16, STORE("lock; cmpxchg16b (%%rdi)"))                                               \
    X(scalar, 4, STORE("movss %%xmm0, (%%rdi)"))                                                   \
    X(half_vector, 8, STORE("movhps %%xmm0, (%%rdi)"))                                             \
    X(vector, 16, STORE("movups %%xmm0, (%%rdi)"))                                                 \
    X(x87, 10, STORE("fld1; fstpt (%%rdi)"))                                                       \
    X(group, 21, STORE("movb $1, 20(%%rdi); movq $1, (%%rdi); movl $1, 8(%%rdi)"))                 \
    X(fill, 40, REPEAT("rep stosq", 5))                                                            \
    X(copy, 6, REPEAT("rep movsw", 3))
