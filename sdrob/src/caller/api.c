/* The calls that libsdrob-core.a has. Like all of caller/, they run with their caller's rights and
 * on its stack: in a domain they ask the monitor, and in root they call it. */
#include "base/backend.h"
#include "base/hooks.h"
#include "features/requests.h"
#include "monitor/create.h"
#include "monitor/entry.h"
#include "monitor/hiding.h"
#include "monitor/rights.h"
#include "monitor/rollback.h"
#include "own_frame.h"
#include "start/start.h"

int sdrob_set(enum sdrob_setting setting, long value) {
    return rob_self.in_domain ? SDROB_ERR_PERMISSION : rob_set(setting, value);
}

int sdrob_start(void) {
    return rob_self.in_domain ? SDROB_OK : rob_start();
}

int sdrob_create(int udi, int options) {
    if (rob_self.in_domain)
        return (int)rob_ask_monitor(udi, options, 0, 0, 0, REQUEST_CREATE);
    int result = rob_start();
    return result != SDROB_OK ? result
                              : HOOK_OR(rob_create(udi, options), create, NULL, udi, options);
}

int sdrob_dprotect(int udi, int data_udi, int protection) {
    if (rob_self.in_domain)
        return (int)rob_ask_monitor(udi, data_udi, protection, 0, 0, REQUEST_DPROTECT);
    return rob_dprotect(NULL, udi, data_udi, protection);
}

/* The mark is read here, not in the monitor, so that a domain's wild pointer is its own fault. */
__attribute__((noinline)) static int run_nested(int udi, sdrob_entry_fn function, void *arg,
                                                long *value) {
    if (function != NULL && rob_backend.checks_code && !sdrob_is_checked_function(function))
        return SDROB_ERR_UNCHECKED;
    int result = (int)rob_ask_monitor(udi, (long)function, (long)arg, 0, 0, REQUEST_RUN);
    if (result == SDROB_OK && value != NULL) {
        sdrob_require_writable(value, sizeof *value, FRAME);
        *value = rob_self.value;
    }
    return result;
}

int sdrob_run(int udi, long (*function)(void *), void *arg, long *result) {
    return rob_self.in_domain ? run_nested(udi, function, arg, result)
                              : rob_run(NULL, udi, function, arg, result);
}

int sdrob_set_gates(int udi, const sdrob_gate_fn *gates, size_t count) {
    return rob_self.in_domain ? SDROB_ERR_PERMISSION : rob_set_gates(udi, gates, count);
}

void *sdrob_reserve(int udi, size_t size) {
    void *address = NULL;
    if (!rob_self.in_domain)
        rob_self.last_error = rob_reserve(udi, size, &address);
    return address;
}

int sdrob_release(int udi, void *address) {
    return rob_self.in_domain ? SDROB_ERR_PERMISSION : rob_release(udi, address);
}

int sdrob_transfer(void *address, int udi) {
    return rob_self.in_domain ? SDROB_ERR_PERMISSION : rob_transfer(address, udi);
}

int sdrob_hide(void *address, size_t size) {
    int result = rob_self.in_domain ? SDROB_ERR_PERMISSION : rob_start();
    return result == SDROB_OK ? rob_hide(address, size) : result;
}

int sdrob_hide_stack(void) {
    int result = rob_self.in_domain ? SDROB_ERR_PERMISSION : rob_start();
    return result == SDROB_OK ? rob_hide_stack() : result;
}

void sdrob_refuse(const char *reason) {
    if (rob_self.in_domain)
        sdrob_fail(SDROB_CAUSE_GATE, NULL, __builtin_return_address(0), __builtin_frame_address(0),
                   reason);
    rob_roll_back_caller(SDROB_CAUSE_GATE, reason);
}

void sdrob_progress(void) {
    if (!rob_self.in_domain && rob_self.current != NULL)
        rob_self.current->ticks = 0;
}

int sdrob_last_error(void) {
    return rob_self.last_error;
}

const struct sdrob_fault *sdrob_last_fault(void) {
    static const struct sdrob_fault none;
    return rob_self.thread != NULL ? &rob_self.thread->fault : &none;
}
