#include "monitor/rollback.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "arch/arch.h"
#include "base/hooks.h"
#include "base/testing.h"
#include "monitor/entry.h"
#include "monitor/stack.h"

#define NS_PER_SECOND UINT64_C(1000000000)

static const void *word_at(const char *address) {
    const void *word;
    memcpy((void *)&word, address, sizeof word);
    return word;
}

/* Where an overrun has broken the chain, it goes on from the next record that leads upwards. */
static size_t walk_frames(const struct context *context, const char *fp, const void **backtrace) {
    struct {
        const char *fp;
        const void *pc;
    } frame;
    size_t depth = 0;
    bool chained = true;
    while (depth < SDROB_BACKTRACE_DEPTH && region_holds(context->stack, fp, sizeof frame) &&
           fp < context->stack_top) {
        memcpy(&frame, fp, sizeof frame);
        bool leads_up = frame.fp > fp && frame.fp < context->stack_top &&
                        (uintptr_t)frame.fp % sizeof frame == 0;
        /* The overrun cannot have reached the shadow stack's copy, if there is one. */
        const void *copy = word_at(fp + sizeof frame.fp + context->checks.shadow);
        if (chained || leads_up)
            backtrace[depth++] = plain_return_address(leads_up || !copy ? frame.pc : copy);
        chained = leads_up;
        fp = leads_up ? frame.fp : fp + sizeof frame;
    }
    return depth;
}

static const void *leaf_caller(const struct context *context, struct place place) {
    if (place.link == NULL && region_holds(context->stack, place.sp, sizeof(void *)))
        return word_at(place.sp);
    return plain_return_address(place.link);
}

static void unwind(void) {
    struct context *context = rob_self.current;
    rob_leave(context);
    rob_stack_scrub(context);
    rob_switch_back(context->root_sp, context->domain->udi);
}

void rob_roll_back(enum sdrob_cause cause, const void *address, struct place place,
                   const char *reason) {
    struct context *context = rob_self.current;
    if (context == NULL || rob_self.unwinding || !defence_on(sdrob_cause_name(cause)))
        abort();
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    if ((cause == SDROB_CAUSE_SEGV || cause == SDROB_CAUSE_STORE) &&
        range_holds(context->mapping, SDROB_GUARD_SIZE, address, 1))
        cause = SDROB_CAUSE_STACK_OVERFLOW;

    struct sdrob_fault *fault = &context->thread->fault;
    fault->udi = context->domain->udi;
    fault->cause = cause;
    fault->address = address;
    fault->pc = place.pc;
    fault->reason = reason;
    fault->detected_ns = (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
    /* A vault's stack stays secret, and a smashed one could hold anything. */
    fault->depth = is_vault(context->domain) ? 0 : walk_frames(context, place.fp, fault->backtrace);
    fault->leaf_caller = is_vault(context->domain) ? NULL : leaf_caller(context, place);
    HOOK(explain, fault, &place);
    rob_on_stack(context->root_sp, rob_hooks.unwind ? rob_hooks.unwind : unwind);
}

void rob_roll_back_caller(enum sdrob_cause cause, const char *reason) {
    const struct context *context = rob_self.current;
    if (context == NULL)
        abort();
    const struct callout *callout = callout_of(context);
    struct place place = {rob_callout_pc(context), callout->fp, callout->sp, NULL};
    rob_roll_back(cause, NULL, place, reason);
}
