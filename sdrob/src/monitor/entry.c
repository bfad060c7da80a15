#include "monitor/entry.h"

#include "arch/arch.h"
#include "base/backend.h"
#include "base/hooks.h"
#include "monitor/registry.h"
#include "monitor/stack.h"

/* As `inline` functions with a header, these two are also part of rob_run. */
inline int rob_admit(struct context *context) {
    if (is_entered(context))
        return SDROB_ERR_BUSY;
    if (rob_self.unwinding)
        return SDROB_ERR_STATE;
    if (!context->guarded) {
        if (!rob_stack_guard(context, true))
            return SDROB_ERR_NO_MEMORY;
        HOOK(guarded, context);
    }
    int result = BACKEND_OR(SDROB_OK, enter, context);
    if (result != SDROB_OK)
        return result;
    context->ticks = 0;
    context->previous = rob_self.current;
    atomic_signal_fence(memory_order_release);
    rob_self.current = context;
    return SDROB_OK;
}

inline void rob_leave(struct context *context) {
    rob_self.current = context->previous;
    BACKEND(leave, context);
}

enum sdrob_cause rob_verdict(const struct context *context) {
    enum sdrob_cause verdict = context->hooked ? rob_hooks.verdict(context) : SDROB_CAUSE_NONE;
    if (verdict == SDROB_CAUSE_NONE && context->ticks > TICKS_PER_LIMIT)
        return SDROB_CAUSE_TIME_LIMIT;
    return verdict;
}

int rob_run(struct context *caller, int udi, sdrob_entry_fn function, void *arg, long *value) {
    if (function == NULL)
        return SDROB_ERR_INVALID;
    struct context *context;
    int result = find_child(caller, udi, &context);
    if (result != SDROB_OK)
        return result;
    if (function != context->vetted) {
        if (caller == NULL && needs_checks(context->domain) && !sdrob_is_checked_function(function))
            return SDROB_ERR_UNCHECKED;
        HOOK(vetting, );
        context->vetted = function;
    }
    if (context->hooked)
        return rob_hooks.run(context, function, arg, value);
    result = rob_admit(context);
    if (result != SDROB_OK)
        return result;
    struct outcome outcome = rob_switch_in(context, function, arg);
    if (outcome.failed != 0)
        return (int)outcome.failed;
    rob_leave(context);
    if (value != NULL)
        *value = outcome.value;
    return SDROB_OK;
}
