/* sdrob_enter and sdrob_exit change stacks in the middle of a function. Compiled code spills and
 * reloads locals wherever it likes, so the function goes on with a copy of its frame:
 *
 *     stack arguments    copied in
 *     return address     copied in, and must be unchanged at exit
 *     frame pointer      the same
 *     saved registers    the same, as is a canary below them
 *     locals             copied in; the bytes that changed are copied back */
#include <assert.h>

#include "arch/snapshot.h"

static_assert(offsetof(struct registers, fp) == REGISTERS_FP, "cpu.h");
static_assert(offsetof(struct registers, r12) == REGISTERS_R12, "cpu.h");
static_assert(offsetof(struct registers, sp) == REGISTERS_SP, "cpu.h");
static_assert(offsetof(struct registers, pc) == REGISTERS_PC, "cpu.h");
static_assert(sizeof(struct registers) == REGISTERS_SIZE, "cpu.h");

/* The bytes that the prologue of sdrob_enter's caller pushes below its frame pointer. */
#define SAVED_REGISTER_BYTES 40

#define LINK_BYTES (2 * WORD)

/* How far the compiler may have moved the stack pointer between the two calls. */
#define SP_SLACK 256

static uintptr_t cpu_canary(void) {
    uintptr_t canary;
    __asm__("movq %%fs:0x28, %0" : "=r"(canary));
    return canary;
}

int rob_frame_prepare(struct moved_frame *frame, const struct registers *registers,
                      const struct region *from, const struct region *to) {
    size_t size = (uintptr_t)registers->fp - (uintptr_t)registers->sp;
    if (size < SAVED_REGISTER_BYTES || size > to->size / 2 ||
        ((uintptr_t)registers->fp | (uintptr_t)registers->sp) % (2 * WORD) != 0)
        return SDROB_ERR_FRAME;
    if (from != NULL && !region_holds(from, registers->sp, size + LINK_BYTES + ARGUMENT_BYTES))
        return SDROB_ERR_FRAME;
    return reserve_snapshot(frame, size + LINK_BYTES) ? SDROB_OK : SDROB_ERR_NO_MEMORY;
}

char *rob_frame_move_in(struct moved_frame *frame, struct registers *registers, char *stack_top,
                        bool has_canary) {
    size_t size = (size_t)(registers->fp - registers->sp) + LINK_BYTES;
    char *highest = stack_top - (size + ARGUMENT_BYTES);
    frame->shift = (highest - registers->sp) & -FRAME_ALIGNMENT;
    frame->sp = registers->sp;
    frame->fp = registers->fp;
    frame->has_canary = has_canary;
    memcpy(frame->snapshot, registers->sp, size);
    memcpy(registers->sp + frame->shift, registers->sp, size + ARGUMENT_BYTES);
    registers->sp += frame->shift;
    registers->fp += frame->shift;
    return frame->sp - SP_SLACK - 2 * WORD;
}

/* The bytes of the frame below the saved registers and the canary. Compilers put that in one of
 * the first two words. */
static size_t local_bytes(const struct moved_frame *frame) {
    size_t size = (size_t)(frame->fp - frame->sp) - SAVED_REGISTER_BYTES;
    for (size_t top = WORD; frame->has_canary && top <= 2 * WORD && top <= size; top += WORD)
        if (word_at(frame->snapshot + size - top) == cpu_canary())
            return size - top;
    return size;
}

enum sdrob_cause rob_frame_check(const struct moved_frame *frame, const struct callout *callout,
                                 const char **reason) {
    const char *copy = frame->sp + frame->shift;
    size_t size = (size_t)(frame->fp - frame->sp);
    *reason = "sdrob_exit from another frame";
    if (callout->fp != copy + size ||
        !range_holds(copy - SP_SLACK, SP_SLACK + size - SAVED_REGISTER_BYTES, callout->sp, WORD))
        return SDROB_CAUSE_CONTROL_FLOW;
    size_t locals = local_bytes(frame);
    *reason = "the frame of sdrob_enter's caller was overrun";
    if (memcmp(copy + locals, frame->snapshot + locals, size + LINK_BYTES - locals) != 0)
        return SDROB_CAUSE_CANARY;
    return SDROB_CAUSE_NONE;
}

void rob_frame_move_out(const struct moved_frame *frame, const struct callout *callout,
                        struct registers *registers) {
    copy_changes(frame->sp, frame->sp + frame->shift, frame->snapshot, local_bytes(frame));
    registers->pc = as_pointer((long)word_at(callout->sp));
    registers->sp = callout->sp + WORD - frame->shift;
    registers->fp = frame->fp;
}
