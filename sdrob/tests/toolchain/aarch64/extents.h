/* Part of extents.c: AArch64's kinds of store. */

#define STORE(instruction)                                                                         \
    __asm__ volatile(".arch_extension lse; mov x9, %0; mov x2, 2\n" instruction                    \
                     :                                                                             \
                     : "r"(p)                                                                      \
                     : "x0", "x1", "x2", "x3", "x9", "cc", "memory")

/* The size of a block depends on the processor, and is at most 2 KiB. */
static void zero_blocks(char *start) {
    size_t id;
    __asm__("mrs %0, dczid_el0" : "=r"(id));
    size_t block = (size_t)4 << (id & 15);
    for (size_t offset = block / 2; offset < 2048; offset += block)
        __asm__ volatile("dc zva, %0" : : "r"(start + offset) : "memory");
}

#define INSTRUCTIONS(X)                                                                            \
    X(byte, 1, STORE("strb w0, [x9]"))                                                             \
    X(unscaled, 2, STORE("add x9, x9, 3; sturh w0, [x9, -3]"))                                     \
    X(indexed, 4, STORE("sub x9, x9, 8; str w0, [x9, w2, sxtw 2]"))                                \
    X(pair, 16, STORE("stp x0, x1, [x9]"))                                                         \
    X(pre_indexed, 8, STORE("add x9, x9, 32; stp w0, w1, [x9, -32]!"))                             \
    X(post_indexed, 8, STORE("str x0, [x9], 64"))                                                  \
    X(release, 4, STORE("stlr w0, [x9]"))                                                          \
    X(exclusive, 2, STORE("1: ldaxrh w0, [x9]; stlxrh w1, w0, [x9]; cbnz w1, 1b"))                 \
    X(exclusive_pair, 16, STORE("1: ldxp x0, x1, [x9]; stxp w3, x0, x1, [x9]; cbnz w3, 1b"))       \
    X(atomic, 1, STORE("ldaddalb w0, w1, [x9]"))                                                   \
    X(swap, 8, STORE("swp x0, x1, [x9]"))                                                          \
    X(compare_and_swap, 16, STORE("caspal x0, x1, x2, x3, [x9]"))                                  \
    X(scalar, 4, STORE("str s0, [x9]"))                                                            \
    X(vector_pair, 32, STORE("stnp q0, q1, [x9]"))                                                 \
    X(structures, 48, STORE("st3 {v0.4s, v1.4s, v2.4s}, [x9], x2"))                                \
    X(lanes, 4, STORE("st2 {v0.h, v1.h}[3], [x9]"))                                                \
    X(flags_kept, 8, STORE("cmp x0, x1; mov x3, x9; str x0, [x3]; cset x0, eq"))                   \
    X(group, 21, STORE("strb w0, [x9, 20]; str x0, [x9]; str w0, [x9, 8]"))                        \
    X(zero_blocks, 2048, zero_blocks(p))
