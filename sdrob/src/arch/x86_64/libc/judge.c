/* Decides what an inline check could not. */
#include "caller/libc/libc.h"

/* Checked code as checks.S found it. */
struct site {
    uintptr_t r11, r10, r9, r8, rdi, rsi, rdx, rcx, rax;
    const void *rbp;
    const char *return_address;
    uintptr_t arguments[];
};

/* A piece of a store check: size, MORE_PIECES unless it is the last, and offset << 16. */
#define MORE_PIECES 0x8000

/* Every slow path ends in an eight-byte lea and a five-byte jump back to the check. */
GENERAL_REGISTERS_ONLY __attribute__((noreturn)) static void
fail_at(const struct site *site, enum sdrob_cause cause, uintptr_t address, const char *reason) {
    struct __attribute__((packed)) ending {
        char lea[8], jump;
        int32_t distance;
    };
    const struct ending *ending = (const void *)site->return_address;
    const char *pc = (const char *)(ending + 1) + ending->distance;
    sdrob_fail(cause, (const void *)address, pc, site->rbp, reason);
}

GENERAL_REGISTERS_ONLY static void require(const struct site *site, uintptr_t start, size_t size) {
    if (!sdrob_is_writable_above(start, size, 0))
        fail_at(site, SDROB_CAUSE_STORE, start, "store outside the domain");
}

/* %r11 is the first piece's address minus the window's. */
GENERAL_REGISTERS_ONLY void sdrob_judge_store(const struct site *site) {
    const uintptr_t *piece = site->arguments;
    do
        require(site, sdrob_checks.low + site->r11 + (*piece >> 16), *piece & (MORE_PIECES - 1));
    while (*piece++ & MORE_PIECES);
}

/* The argument is the size of the element that rep stos or rep movs writes. */
GENERAL_REGISTERS_ONLY void sdrob_judge_string(const struct site *site) {
    size_t size;
    if (__builtin_mul_overflow(site->rcx, site->arguments[0], &size))
        size = SIZE_MAX;
    require(site, site->rdi, size);
}

/* %r11 is the would-be stack or frame pointer minus the stack's address. */
GENERAL_REGISTERS_ONLY void sdrob_judge_stack(const struct site *site) {
    uintptr_t address = sdrob_checks.low + site->r11;
    if (sdrob_checks.stack_size == SIZE_MAX)
        return;
    if (sdrob_checks.low - address - 1 < sdrob_checks.stack_size)
        fail_at(site, SDROB_CAUSE_STACK_OVERFLOW, address, "frame below the stack");
    fail_at(site, SDROB_CAUSE_CONTROL_FLOW, address, "bad stack or frame pointer");
}

GENERAL_REGISTERS_ONLY void sdrob_judge_return(const struct site *site) {
    fail_at(site, SDROB_CAUSE_CONTROL_FLOW, 0, "return address overwritten");
}

GENERAL_REGISTERS_ONLY void sdrob_judge_call(const struct site *site) {
    if (!sdrob_is_callable(site->r11))
        fail_at(site, SDROB_CAUSE_CONTROL_FLOW, site->r11, "call to code built without checks");
}

/* Code at a label mark assumes only that %rsp is on the stack. */
void sdrob_judge_longjmp(uintptr_t rsp, const void *target, const void *frame) {
    if (has_window() && (rsp - sdrob_checks.low >= sdrob_checks.stack_size || rsp % 8 != 0 ||
                         !sdrob_has_mark(target, SDROB_LABEL_MARK)))
        fail_in_caller(SDROB_CAUSE_CONTROL_FLOW, target, frame, "damaged jump buffer");
}
