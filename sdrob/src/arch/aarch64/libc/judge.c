/* Decides what an inline check could not. */
#include "caller/libc/libc.h"

/* Checked code as checks.S found it. */
struct site {
    const void *fp;
    const uint32_t *return_address;
    uintptr_t x14, x16;
};

/* A store check's pieces follow the call, each as two `movk xzr` that hold offset << 12 | size. */
#define MOVK_XZR 0xf280001fU
#define IMMEDIATE(instruction) ((instruction) >> 5 & 0xffff)
#define PIECE_SIZE_BITS 12

#define STACK_ALIGNMENT 16

GENERAL_REGISTERS_ONLY static bool is_piece(const uint32_t *code) {
    return (*code & ~(0xffffU << 5)) == MOVK_XZR;
}

/* After its pieces, a slow path restores x30 and branches back to the check. */
GENERAL_REGISTERS_ONLY __attribute__((noreturn)) static void
fail_at(const struct site *site, enum sdrob_cause cause, uintptr_t address, const char *reason) {
    const uint32_t *code = site->return_address;
    while (is_piece(code))
        code += 2;
    int32_t distance = (int32_t)(code[1] << 6) >> 6;
    sdrob_fail(cause, (const void *)address, code + 1 + distance, site->fp, reason);
}

/* x14 is the address that the offsets count from, minus the window's. */
GENERAL_REGISTERS_ONLY void sdrob_judge_store(const struct site *site) {
    for (const uint32_t *code = site->return_address; is_piece(code); code += 2) {
        int32_t piece = (int32_t)(IMMEDIATE(code[1]) << 16 | IMMEDIATE(code[0]));
        uintptr_t start = sdrob_checks.low + site->x14 + (uintptr_t)(piece >> PIECE_SIZE_BITS);
        size_t size = piece & ((1 << PIECE_SIZE_BITS) - 1);
        if (size == 0) { /* dc zva */
            __asm__("mrs %0, dczid_el0" : "=r"(size));
            size = (size_t)4 << (size & 15);
            start &= -size;
        }
        if (!sdrob_is_writable_above(start, size, 0))
            fail_at(site, SDROB_CAUSE_STORE, start, "store outside the domain");
    }
}

GENERAL_REGISTERS_ONLY static bool may_be_sp(uintptr_t address) {
    return !has_window() ||
           (address - sdrob_checks.low < sdrob_checks.stack_size && address % STACK_ALIGNMENT == 0);
}

/* x14 is the would-be stack pointer. This check has no fast path, and is called in line. */
GENERAL_REGISTERS_ONLY void sdrob_judge_stack(const struct site *site) {
    if (may_be_sp(site->x14))
        return;
    bool is_below = sdrob_checks.low - site->x14 - 1 < sdrob_checks.stack_size;
    sdrob_fail(is_below ? SDROB_CAUSE_STACK_OVERFLOW : SDROB_CAUSE_CONTROL_FLOW,
               (const void *)site->x14, site->return_address, site->fp,
               is_below ? "frame below the stack" : "bad stack or frame pointer");
}

GENERAL_REGISTERS_ONLY void sdrob_judge_return(const struct site *site) {
    fail_at(site, SDROB_CAUSE_CONTROL_FLOW, 0, "return address overwritten");
}

GENERAL_REGISTERS_ONLY void sdrob_judge_call(const struct site *site) {
    if (!sdrob_is_callable(site->x16))
        fail_at(site, SDROB_CAUSE_CONTROL_FLOW, site->x16, "call to code built without checks");
}

/* Code at a label mark assumes only that sp is on the stack. */
void sdrob_judge_longjmp(uintptr_t sp, const void *target, const void *frame) {
    if (!may_be_sp(sp) || (has_window() && !sdrob_has_mark(target, SDROB_LABEL_MARK)))
        fail_in_caller(SDROB_CAUSE_CONTROL_FLOW, target, frame, "damaged jump buffer");
}
