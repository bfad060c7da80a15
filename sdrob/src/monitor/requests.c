/* The library's calls, and the one list of what a domain may ask of the monitor.
 *
 * The functions in the second half run with their caller's rights and on its stack, which may be a
 * domain's. Whatever needs more goes through serve(), which trusts none of its arguments. */
#include "monitor.h"

#include <stdlib.h>
#include <string.h>

enum request {
    FAIL = OP_FAIL,
    ATTEND = OP_ATTEND,
    BAD_GATE = OP_BAD_GATE,
    BAD_SWITCH = OP_BAD_SWITCH,
    CREATE,
    INIT,
    DEINIT,
    DESTROY,
    DPROTECT,
    RUN,
    ENTER,
    ALLOC,
    FREE,
    RELEASE,
    REALLOC,
    ADD_ENTRY,
    SEAL,
    GRANT,
    LOCK,
    UNLOCK,
};

static sdrob_entry_fn as_function(long value) {
    return (sdrob_entry_fn)value; // NOLINT(performance-no-int-to-ptr): it came through a register
}

static struct registers registers_of(const struct context *caller, long address) {
    const struct registers *registers = as_pointer(address);
    if (!region_holds(caller->stack, registers, sizeof *registers))
        rob_roll_back_caller(SDROB_CAUSE_CONTROL_FLOW, "the stack pointer left the stack");
    struct registers copy;
    memcpy(&copy, registers, sizeof copy);
    return copy;
}

static long serve(struct context *caller, long a, long b, long c, long d, enum request request) {
    switch (request) {
    case CREATE:
        return rob_create(caller, (int)a, (int)b);
    case DEINIT:
        return rob_deinit(caller, (int)a);
    case DESTROY:
        return rob_destroy(caller, (int)a, (int)b);
    case DPROTECT:
        return rob_dprotect(caller, (int)a, (int)b, (int)c);
    case RUN:
        return rob_run(caller, (int)a, as_function(b), as_pointer(c));
    case ALLOC:
        return (long)rob_heap_alloc(caller, (int)a, (size_t)b, (size_t)c, d != 0);
    case FREE:
        rob_heap_free(caller, (int)a, as_pointer(b));
        return 0;
    case RELEASE:
        rob_heap_release(caller, as_pointer(a));
        return 0;
    case REALLOC:
        return (long)rob_heap_realloc(caller, as_pointer(a), (size_t)b);
    case ADD_ENTRY:
        return rob_add_entry(caller, (int)a, as_function(b), (size_t)c);
    case SEAL:
        return rob_seal(caller, (int)a, (size_t)b);
    case GRANT:
        return rob_grant(caller, (int)a, as_pointer(b), (size_t)c);
    case LOCK:
        return rob_lock_take(caller, (int)a);
    case UNLOCK:
        return rob_lock_give(caller, (int)a);
    default:
        rob_roll_back_caller(SDROB_CAUSE_CONTROL_FLOW, "unknown request to the monitor");
    }
}

static _Noreturn void fail(long cause, long address, long pc, long fp, const char *reason) {
    if (cause <= SDROB_CAUSE_NONE || cause >= SDROB_CAUSE_PEER)
        cause = SDROB_CAUSE_CONTROL_FLOW;
    rob_roll_back((enum sdrob_cause)cause, as_pointer(address), as_pointer(pc), as_pointer(fp),
                  rob_is_static_text(reason) ? reason : NULL);
}

static long enter_nested(struct context *caller, int udi, long address) {
    struct registers registers = registers_of(caller, address);
    int result = rob_enter(caller, udi, &registers);
    if (result == SDROB_OK)
        rob_resume_domain(&registers, SDROB_OK);
    return result;
}

static long attend(const struct context *caller, long gate_result) {
    rob_self.attention = false;
    enum sdrob_cause verdict = rob_verdict(caller);
    if (verdict != SDROB_CAUSE_NONE)
        rob_roll_back_caller(verdict, NULL);
    return gate_result;
}

long rob_serve_domain(long a, long b, long c, long d, long e, long request) {
    struct context *caller = rob_self.current;
    struct registers recovery;
    switch (request) {
    case FAIL:
        fail(a, b, c, d, as_pointer(e));
    case ATTEND:
        return attend(caller, a);
    case BAD_GATE:
        rob_roll_back_caller(SDROB_CAUSE_GATE, "no such gate");
    case BAD_SWITCH:
        rob_roll_back_caller(SDROB_CAUSE_CONTROL_FLOW, "tampering with a switch of rights");
    case INIT:
        recovery = registers_of(caller, c);
        return rob_init(caller, (int)a, (int)b, &recovery);
    case ENTER:
        return enter_nested(caller, (int)a, b);
    default:
        return serve(caller, a, b, c, d, (enum request)request);
    }
}

/* From here on, code runs with its caller's rights. */

static long ask(enum request request, long a, long b, long c, long d) {
    if (rob_self.in_domain)
        return rob_ask_monitor(a, b, c, d, 0, request);
    return serve(NULL, a, b, c, d, request);
}

int rob_init_from(int udi, int options, const struct registers *registers) {
    if (rob_self.in_domain)
        return (int)rob_ask_monitor(udi, options, (long)registers, 0, 0, INIT);
    return rob_init(NULL, udi, options, registers);
}

int rob_enter_from(int udi, struct registers *registers) {
    if (rob_self.in_domain)
        return (int)rob_ask_monitor(udi, (long)registers, 0, 0, 0, ENTER);
    return rob_enter(NULL, udi, registers);
}

long rob_gate_outside_domain(void) {
    return SDROB_ERR_STATE;
}

void sdrob_fail(enum sdrob_cause cause, const void *address, const void *pc, const void *frame,
                const char *reason) {
    if (rob_self.in_domain)
        rob_ask_monitor(cause, (long)address, (long)pc, (long)frame, (long)reason, FAIL);
    abort();
}

void sdrob_refuse(const char *reason) {
    if (rob_self.in_domain)
        sdrob_fail(SDROB_CAUSE_GATE, NULL, __builtin_return_address(0), __builtin_frame_address(0),
                   reason);
    rob_roll_back_caller(SDROB_CAUSE_GATE, reason);
}

int sdrob_create(int udi, int options) {
    return (int)ask(CREATE, udi, options, 0, 0);
}

int sdrob_deinit(int udi) {
    return (int)ask(DEINIT, udi, 0, 0, 0);
}

int sdrob_destroy(int udi, int options) {
    return (int)ask(DESTROY, udi, options, 0, 0);
}

int sdrob_dprotect(int udi, int data_udi, int protection) {
    return (int)ask(DPROTECT, udi, data_udi, protection, 0);
}

/* The mark is read here, not in the monitor, so that a domain's wild pointer is its own fault. */
static int check_function(int udi, long (*function)(void *)) {
    if (function == NULL)
        return SDROB_ERR_INVALID;
    if (rob_config.backend != SDROB_BACKEND_SOFT || sdrob_is_checked_function(function))
        return SDROB_OK;
    if (rob_self.in_domain)
        return SDROB_ERR_UNCHECKED;
    struct context *context;
    int result = rob_find_context(udi, &context);
    if (result == SDROB_OK && rob_needs_checks(context->domain))
        return SDROB_ERR_UNCHECKED;
    return result;
}

__attribute__((noinline)) static int run(int udi, long (*function)(void *), void *arg,
                                         long *value) {
    int result = check_function(udi, function);
    if (result == SDROB_OK)
        result = (int)ask(RUN, udi, (long)function, (long)arg, 0);
    if (result == SDROB_OK && value != NULL) {
        sdrob_require_writable(value, sizeof *value, __builtin_frame_address(0));
        *value = rob_self.thread->value;
    }
    return result;
}

int sdrob_run(int udi, long (*function)(void *), void *arg, long *result) {
    struct context *context = rob_self.repeat;
    if (__builtin_expect(context == NULL || rob_self.repeat_udi != udi ||
                             rob_self.repeat_function != function || rob_self.current != NULL,
                         0))
        return run(udi, function, arg, result);
    context->ticks = 0;
    atomic_signal_fence(memory_order_release);
    rob_self.current = context;
    struct outcome outcome = rob_switch_in(context, function, arg);
    rob_self.current = NULL;
    if (outcome.failed == 0 && result != NULL)
        *result = outcome.value;
    return (int)outcome.failed;
}

int sdrob_call(int udi, long (*function)(void *), const void *arg, size_t size, long *result) {
    if (function == NULL || (arg == NULL && size != 0))
        return SDROB_ERR_INVALID;
    int outcome = sdrob_create(udi, SDROB_EXECUTION_DOMAIN);
    if (outcome != SDROB_OK)
        return outcome;
    void *copy = size != 0 ? sdrob_malloc(udi, size) : (void *)arg;
    if (copy != NULL && size != 0)
        memcpy(copy, arg, size);
    long value = 0;
    outcome = copy != NULL || size == 0 ? run(udi, function, copy, &value) : SDROB_ERR_NO_MEMORY;
    sdrob_destroy(udi, SDROB_NO_HEAP_MERGE);
    if (outcome == SDROB_OK && result != NULL) {
        sdrob_require_writable(result, sizeof *result, __builtin_frame_address(0));
        *result = value;
    }
    return outcome;
}

void *sdrob_malloc(int udi, size_t size) {
    return as_pointer(ask(ALLOC, udi, (long)size, 0, false));
}

void *sdrob_calloc(int udi, size_t count, size_t size) {
    size_t total;
    if (__builtin_mul_overflow(count, size, &total))
        total = SIZE_MAX;
    return as_pointer(ask(ALLOC, udi, (long)total, 0, true));
}

void sdrob_free(int udi, void *address) {
    ask(FREE, udi, (long)address, 0, 0);
}

int sdrob_last_error(void) {
    return rob_self.last_error;
}

void *sdrob_current_alloc(size_t size, size_t alignment) {
    return as_pointer(ask(ALLOC, SDROB_SELF, (long)size, (long)alignment, false));
}

void *sdrob_current_realloc(void *address, size_t size) {
    return as_pointer(ask(REALLOC, (long)address, (long)size, 0, 0));
}

void sdrob_current_free(void *address) {
    ask(RELEASE, (long)address, 0, 0, 0);
}

int sdrob_set_entries(int udi, const sdrob_entry_fn *entries, size_t count) {
    int result = entries != NULL ? SDROB_OK : SDROB_ERR_INVALID;
    for (size_t i = 0; i < count && result == SDROB_OK; i++)
        result = (int)ask(ADD_ENTRY, udi, (long)entries[i], (long)i, 0);
    return result == SDROB_OK ? (int)ask(SEAL, udi, (long)count, 0, 0) : result;
}

int sdrob_grant(int udi, void *address, size_t size, void **lent) {
    if (lent == NULL)
        return SDROB_ERR_INVALID;
    sdrob_require_writable(lent, sizeof *lent, __builtin_frame_address(0));
    int result = (int)ask(GRANT, udi, (long)address, (long)size, 0);
    if (result == SDROB_OK)
        *lent = as_pointer(rob_self.thread->value);
    return result;
}

int sdrob_lock(int lock) {
    return (int)ask(LOCK, lock, 0, 0, 0);
}

int sdrob_unlock(int lock) {
    return (int)ask(UNLOCK, lock, 0, 0, 0);
}

/* Root's calls. A domain has no request for these. */

int sdrob_set_gates(int udi, const sdrob_gate_fn *gates, size_t count) {
    return rob_self.in_domain ? SDROB_ERR_PERMISSION : rob_set_gates(udi, gates, count);
}

int sdrob_place_globals(int data_udi, void *address, size_t size) {
    return rob_self.in_domain ? SDROB_ERR_PERMISSION : rob_place_globals(data_udi, address, size);
}

int sdrob_cleanup_add(int udi, void (*handler)(void *), void *arg) {
    return rob_self.in_domain ? SDROB_ERR_PERMISSION : rob_cleanup_add(udi, handler, arg);
}

int sdrob_cleanup_remove(int udi, void (*handler)(void *), void *arg) {
    return rob_self.in_domain ? SDROB_ERR_PERMISSION : rob_cleanup_remove(udi, handler, arg);
}

int sdrob_allow_syscall(int udi, long number) {
    return rob_self.in_domain ? SDROB_ERR_PERMISSION : rob_allow_syscall(udi, number);
}

void sdrob_progress(void) {
    if (!rob_self.in_domain && rob_self.current != NULL)
        rob_self.current->ticks = 0;
}
