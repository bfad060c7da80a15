/* The part of <sdrob.h> that the server uses, for one worker and without any isolation, so that
 * AddressSanitizer sees every access and every signal is a finding. */
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

#include "root/base/check.h"
#include "root/base/clock.h"

#include "fuzz.h"

enum {
    RETURNED = 1,
    ROLLED_BACK
};

static const sdrob_gate_fn *gates;
static struct exchange exchange;
static struct sdrob_fault fault;
static jmp_buf event_end;
static const char *stack;
static size_t stack_size;

int sdrob_run(int udi, long (*function)(void *), void *arg, long *result) {
    int outcome = udi;
    stack = (const char *)current_worker->stack_low;
    stack_size = (const char *)__builtin_frame_address(0) - stack;
    switch (setjmp(event_end)) {
    case 0:
        harness_begin_event(current_worker->conn);
        target_gate(GATE_COUNT, NULL);
        *result = function(arg);
        /* fall through */
    case RETURNED:
        outcome = SDROB_OK;
        break;
    default:
        fault = (struct sdrob_fault){udi, SDROB_CAUSE_GATE, .detected_ns = monotonic_ns()};
    }
    harness_end_event(current_worker->conn);
    return outcome;
}

long sdrob_gate(long a, long b, long c, long d, long e, size_t index) {
    return target_gate(index, (long[]){a, b, c, d, e});
}

long monitor_call(size_t gate, const long arguments[5]) {
    /* Upstream's test commands leak and crash on purpose. */
    if (gate == GATE_debug_command)
        monitor_roll_back();
    long result = gates[gate](arguments[0], arguments[1], arguments[2], arguments[3], arguments[4]);
    harness_passed_gate(gate);
    return result;
}

void monitor_return(void) {
    longjmp(event_end, RETURNED);
}

void monitor_roll_back(void) {
    longjmp(event_end, ROLLED_BACK);
}

void monitor_replace_stack(void *block, size_t size) {
    stack = block;
    stack_size = size;
}

void sdrob_refuse(const char *reason) {
    target_refused(reason);
    monitor_roll_back();
}

bool sdrob_caller_owns(const void *address, size_t size) {
    return within(address, size, &exchange, sizeof(exchange)) ||
           within(address, size, stack, stack_size);
}

int sdrob_set_gates(int udi, const sdrob_gate_fn *table, size_t count) {
    gates = table;
    return SDROB_OK;
}

void *sdrob_reserve(int udi, size_t size) {
    if (udi < FIRST_WORKER_DOMAIN)
        return calloc(1, size);
    assert(size == sizeof(exchange));
    return &exchange;
}

int sdrob_release(int data_udi, void *address) {
    free(address);
    return SDROB_OK;
}

int sdrob_hide(void *address, size_t size) {
    return SDROB_ERR_UNSUPPORTED;
}

int sdrob_hide_stack(void) {
    return SDROB_ERR_UNSUPPORTED;
}

int sdrob_transfer(void *address, int udi) {
    return SDROB_ERR_UNSUPPORTED;
}

void sdrob_progress(void) {}

const char *sdrob_fallback_reason(void) {
    return NULL;
}

int sdrob_key_count(void) {
    return 0;
}

long sdrob_get(enum sdrob_setting setting) {
    return setting == SDROB_SET_BACKEND ? SDROB_BACKEND_SOFT : 0;
}

const struct sdrob_fault *sdrob_last_fault(void) {
    return &fault;
}

int sdrob_set(enum sdrob_setting setting, long value) {
    return SDROB_OK;
}

int sdrob_start(void) {
    return SDROB_OK;
}

int sdrob_create(int udi, int options) {
    return SDROB_OK;
}

int sdrob_dprotect(int udi, int data_udi, int protection) {
    return SDROB_OK;
}

int sdrob_owner(const void *address) {
    return 0;
}

const char *sdrob_error_detail(void) {
    return "";
}

int *(sdrob_libc___errno_location)(void) {
    return __errno_location();
}
