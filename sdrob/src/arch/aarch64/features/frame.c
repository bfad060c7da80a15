/* sdrob_enter and sdrob_exit change stacks in the middle of a function. Compiled code spills and
 * reloads locals wherever it likes, so the function goes on with a copy of its frame:
 *
 *     stack arguments    copied in
 *     saved registers    copied in, and must be unchanged at exit, as must a canary
 *     locals             copied in; the bytes that changed are copied back
 *
 * Locals lie above the saved registers or below them, depending on the compiler. */
#include <assert.h>

#include "arch/snapshot.h"

static_assert(offsetof(struct registers, fp) == REGISTERS_FP, "layout.h");
static_assert(offsetof(struct registers, pc) == REGISTERS_PC, "layout.h");
static_assert(offsetof(struct registers, sp) == REGISTERS_SP, "layout.h");
static_assert(offsetof(struct registers, d8_to_d15) == REGISTERS_VECTORS, "layout.h");
static_assert(offsetof(struct registers, saved) == REGISTERS_FRAME, "layout.h");
static_assert(sizeof(struct registers) == REGISTERS_SIZE, "layout.h");

/* The prologue of sdrob_enter's caller saves x19 to x30 and d8 to d15. */
#define SAVED_REGISTER_BYTES (20 * WORD)

extern const uintptr_t stack_canary __asm__("__stack_chk_guard")
    __attribute__((visibility("default")));

int rob_frame_prepare(struct moved_frame *frame, const struct registers *registers,
                      const struct region *from, const struct region *to) {
    size_t size = (uintptr_t)registers->end - (uintptr_t)registers->sp;
    if (size > to->size / 2 || (size | (uintptr_t)registers->sp) % (2 * WORD) != 0 ||
        (uintptr_t)registers->saved % WORD != 0 ||
        !range_holds(registers->sp, size, registers->saved, SAVED_REGISTER_BYTES) ||
        !range_holds(registers->saved, SAVED_REGISTER_BYTES, registers->fp, 2 * WORD))
        return SDROB_ERR_FRAME;
    if (from != NULL && !region_holds(from, registers->sp, size + ARGUMENT_BYTES))
        return SDROB_ERR_FRAME;
    return reserve_snapshot(frame, size) ? SDROB_OK : SDROB_ERR_NO_MEMORY;
}

static bool is_saved_register(const struct moved_frame *frame, size_t offset) {
    return offset - frame->saved < SAVED_REGISTER_BYTES;
}

/* A canary lies above every other local, and so above any stale copy of itself. */
static size_t find_canary(const struct moved_frame *frame) {
    for (size_t offset = frame->size - WORD; offset < frame->size; offset -= WORD)
        if (!is_saved_register(frame, offset) && word_at(frame->snapshot + offset) == stack_canary)
            return offset;
    return frame->size;
}

char *rob_frame_move_in(struct moved_frame *frame, struct registers *registers, char *stack_top,
                        bool has_canary) {
    frame->sp = registers->sp;
    frame->fp = registers->fp;
    frame->size = (size_t)(registers->end - registers->sp);
    frame->saved = (size_t)(registers->saved - registers->sp);
    char *highest = stack_top - (frame->size + ARGUMENT_BYTES);
    frame->shift = (highest - frame->sp) & -FRAME_ALIGNMENT;
    memcpy(frame->snapshot, frame->sp, frame->size);
    memcpy(frame->sp + frame->shift, frame->sp, frame->size + ARGUMENT_BYTES);
    frame->canary = has_canary ? find_canary(frame) : frame->size;
    registers->sp += frame->shift;
    registers->fp += frame->shift;
    return frame->sp;
}

static bool is_kept(const struct moved_frame *frame, size_t offset) {
    return offset == frame->canary || is_saved_register(frame, offset);
}

enum sdrob_cause rob_frame_check(const struct moved_frame *frame, const struct callout *callout,
                                 const char **reason) {
    const char *copy = frame->sp + frame->shift;
    *reason = "sdrob_exit from another frame";
    if (callout->fp != frame->fp + frame->shift)
        return SDROB_CAUSE_CONTROL_FLOW;
    *reason = "the frame of sdrob_enter's caller was overrun";
    for (size_t offset = 0; offset < frame->size; offset += WORD)
        if (is_kept(frame, offset) && word_at(copy + offset) != word_at(frame->snapshot + offset))
            return SDROB_CAUSE_CANARY;
    return SDROB_CAUSE_NONE;
}

/* An epilogue finds the saved registers from sp, so the domain has no say in that. */
void rob_frame_move_out(const struct moved_frame *frame, const struct callout *callout,
                        struct registers *registers) {
    for (size_t offset = 0; offset < frame->size; offset += WORD)
        if (!is_kept(frame, offset))
            copy_changes(frame->sp + offset, frame->sp + frame->shift + offset,
                         frame->snapshot + offset, WORD);
    registers->pc = callout->pc;
    registers->sp = frame->sp;
    registers->fp = frame->fp;
}
