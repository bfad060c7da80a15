/* sdrob_enter and sdrob_exit change stacks in the middle of a function. Compiled code spills and
 * reloads locals wherever it likes, so the function goes on with a copy of its frame:
 *
 *     stack arguments    copied in
 *     return address     copied in, and must be unchanged at exit
 *     frame pointer      the same
 *     saved registers    the same, as is a canary below them
 *     locals             copied in; the bytes that changed are copied back */
#include "monitor.h"

#include <stdlib.h>
#include <string.h>

#define WORD sizeof(uintptr_t)
#define LINK_BYTES (2 * WORD)
#define ARGUMENT_BYTES 128
#define FRAME_ALIGNMENT 64

/* How far the compiler may have moved the stack pointer between the two calls. */
#define SP_SLACK 256

static uintptr_t word_at(const char *address) {
    uintptr_t word;
    memcpy(&word, address, sizeof word);
    return word;
}

static bool reserve_snapshot(struct context *context, size_t size) {
    if (size <= context->snapshot_capacity)
        return true;
    char *snapshot = realloc(context->snapshot, size);
    if (snapshot == NULL)
        return false;
    context->snapshot = snapshot;
    context->snapshot_capacity = size;
    return true;
}

static int check_frame(const struct context *caller, struct context *context,
                       const struct registers *registers) {
    size_t size = (uintptr_t)registers->fp - (uintptr_t)registers->sp;
    if (size < SAVED_REGISTER_BYTES || size > context->stack->size / 2 ||
        ((uintptr_t)registers->fp | (uintptr_t)registers->sp) % (2 * WORD) != 0)
        return SDROB_ERR_FRAME;
    if (caller != NULL &&
        !region_holds(caller->stack, registers->sp, size + LINK_BYTES + ARGUMENT_BYTES))
        return SDROB_ERR_FRAME;
    return reserve_snapshot(context, size + LINK_BYTES) ? SDROB_OK : SDROB_ERR_NO_MEMORY;
}

/* On success, `registers` are those with which to go on in the domain. */
int rob_enter(struct context *caller, int udi, struct registers *registers) {
    struct context *context;
    int result = rob_find_child(caller, udi, &context);
    if (result != SDROB_OK)
        return result;
    if (!context->has_recovery)
        return SDROB_ERR_NO_RECOVERY;
    if (context->domain->sealed && defence_on("entries"))
        return SDROB_ERR_ENTRY;
    bool checked = (caller == NULL || !rob_self.keyed) && sdrob_is_checked_enter(registers->pc);
    if (!checked && rob_needs_checks(context->domain))
        return SDROB_ERR_UNCHECKED;
    if (rob_is_entered(context))
        return SDROB_ERR_BUSY;
    result = check_frame(caller, context, registers);
    if (result == SDROB_OK)
        result = rob_admit(context);
    if (result != SDROB_OK)
        return result;

    size_t size = (size_t)(registers->fp - registers->sp) + LINK_BYTES;
    char *highest = context->stack_top - (size + ARGUMENT_BYTES);
    context->frame_shift = (highest - registers->sp) & -FRAME_ALIGNMENT;
    context->frame_sp = registers->sp;
    context->frame_fp = registers->fp;
    context->frame_has_canary = checked;
    context->entered_inline = true;
    context->root_sp = caller != NULL ? caller->root_sp : registers->sp - SP_SLACK - 2 * WORD;
    memcpy(context->snapshot, registers->sp, size);
    memcpy(registers->sp + context->frame_shift, registers->sp, size + ARGUMENT_BYTES);
    registers->sp += context->frame_shift;
    registers->fp += context->frame_shift;
    if (rob_verdict(context) != SDROB_CAUSE_NONE)
        rob_roll_back(rob_verdict(context), NULL, registers->pc, NULL, NULL);
    return SDROB_OK;
}

/* The bytes of the frame below the saved registers and the canary. Compilers put that in one of
 * the first two words. */
static size_t local_bytes(const struct context *context) {
    size_t size = (size_t)(context->frame_fp - context->frame_sp) - SAVED_REGISTER_BYTES;
    for (size_t top = WORD; context->frame_has_canary && top <= 2 * WORD && top <= size;
         top += WORD)
        if (word_at(context->snapshot + size - top) == cpu_canary())
            return size - top;
    return size;
}

/* Other bytes may have changed in the original, through a gate, a grant or another thread. */
static void copy_changes(char *original, const char *copy, const char *snapshot, size_t size) {
    for (size_t word = 0; word < size; word += WORD)
        if (word_at(copy + word) != word_at(snapshot + word))
            for (size_t byte = word; byte < word + WORD; byte++)
                if (copy[byte] != snapshot[byte])
                    original[byte] = copy[byte];
}

bool rob_exit_from(struct registers *registers) {
    struct context *context = rob_self.current;
    const struct callout *callout = callout_of(context);
    if (!context->entered_inline)
        rob_roll_back_caller(SDROB_CAUSE_CONTROL_FLOW, "sdrob_exit without sdrob_enter");
    char *copy = context->frame_sp + context->frame_shift;
    size_t size = (size_t)(context->frame_fp - context->frame_sp);
    if (callout->fp != copy + size ||
        !range_holds(copy - SP_SLACK, SP_SLACK + size - SAVED_REGISTER_BYTES, callout->sp, WORD))
        rob_roll_back_caller(SDROB_CAUSE_CONTROL_FLOW, "sdrob_exit from another frame");
    size_t locals = local_bytes(context);
    if (memcmp(copy + locals, context->snapshot + locals, size + LINK_BYTES - locals) != 0)
        rob_roll_back_caller(SDROB_CAUSE_CANARY, "the frame of sdrob_enter's caller was overrun");
    enum sdrob_cause verdict = rob_verdict(context);
    if (verdict != SDROB_CAUSE_NONE)
        rob_roll_back_caller(verdict, NULL);

    copy_changes(context->frame_sp, copy, context->snapshot, locals);
    registers->pc = as_pointer((long)word_at(callout->sp));
    registers->sp = callout->sp + WORD - context->frame_shift;
    registers->fp = context->frame_fp;
    rob_leave(context, false);
    return context->domain->parent != NULL;
}
