/* From a detected fault to the recovery point. Nothing here trusts the failed domain's registers
 * or memory, and nothing makes a system call unless the domain's options or contents need one. */
#include "monitor.h"

#include <stdlib.h>
#include <string.h>

#define NS_PER_SECOND UINT64_C(1000000000)

const struct sdrob_fault *sdrob_last_fault(void) {
    static const struct sdrob_fault none;
    return rob_self.thread != NULL ? &rob_self.thread->fault : &none;
}

static size_t walk_frames(const struct region *stack, const void *fp, const void **backtrace) {
    struct {
        const void *fp;
        const void *pc;
    } frame;
    size_t depth = 0;
    while (depth < SDROB_BACKTRACE_DEPTH && region_holds(stack, fp, sizeof frame)) {
        memcpy(&frame, fp, sizeof frame);
        backtrace[depth++] = frame.pc;
        if ((uintptr_t)frame.fp <= (uintptr_t)fp)
            break;
        fp = frame.fp;
    }
    return depth;
}

/* Innermost first, while all of the domains' memory is still there. */
static void release_tree(struct context *context) {
    struct domain *child;
    LIST_FOREACH(child, &context->children, sibling) {
        if (!is_data(child))
            release_tree(LIST_FIRST(&child->contexts));
    }
    rob_release(context, true);
}

static void abandon(struct context *context) {
    context->thread->unwinding = true;
    release_tree(context);
    context->thread->unwinding = false;
    rob_leave(context, true);
}

static void unwind(void) {
    struct context *context = rob_self.current;
    int udi = context->domain->udi;
    while (context->domain->options & SDROB_RETURN_TO_PARENT) {
        abandon(context);
        context = rob_self.current;
    }
    if (!context->entered_inline) {
        abandon(context);
        rob_context_reset(context);
        rob_switch_back(context->root_sp, udi);
    }
    struct registers recovery = context->recovery;
    bool into_domain = context->domain->parent != NULL;
    abandon(context);
    rob_context_destroy(context);
    if (into_domain)
        rob_resume_domain(&recovery, udi);
    rob_resume_root(&recovery, udi);
}

void rob_roll_back(enum sdrob_cause cause, const void *address, const void *pc, const void *fp,
                   const char *reason) {
    struct context *context = rob_self.current;
    if (context == NULL || context->thread->unwinding)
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
    fault->pc = pc;
    fault->reason = reason;
    fault->detected_ns = (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
    /* A vault's stack stays secret, and a smashed one could hold anything. */
    fault->depth =
        is_vault(context->domain) ? 0 : walk_frames(context->stack, fp, fault->backtrace);
    rob_on_stack(context->root_sp, unwind);
}

void rob_roll_back_caller(enum sdrob_cause cause, const char *reason) {
    const struct context *context = rob_self.current;
    if (context == NULL)
        abort();
    const struct callout *callout = callout_of(context);
    const void *pc = callout->pc;
    if (pc == NULL && region_holds(context->stack, callout->sp, sizeof pc))
        memcpy(&pc, callout->sp, sizeof pc);
    rob_roll_back(cause, NULL, pc, callout->fp, reason);
}
