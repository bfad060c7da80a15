/* Root's side of memcached-inject. The linker puts these functions between the server and the
 * library, so neither holds a hook. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "root/base/check.h"
#include "root/base/fail.h"

#include "audit.h"
#include "corrupt.h"
#include "plan.h"
#include "points.h"
#include "targets.h"
#include "veto.h"

int __real_sdrob_set_gates(int udi, const sdrob_gate_fn *gates, size_t count);
int __real_sdrob_run(int udi, long (*function)(void *), void *arg, long *result);

static struct plans *plans;
static const sdrob_gate_fn *_Atomic real_gates;

__thread struct orders orders;

static __thread struct {
    struct plan *plan; /* NULL if the connection has none */
    char *root_stack;
    char *target; /* of a store made in this event */
    char target_before;
} event;

static __attribute__((constructor)) void map_plans(void) {
    const char *path = getenv("SDROB_INJECT_PLANS");
    int fd = path != NULL ? open(path, O_RDWR) : -1;
    struct stat file;
    if (fd < 0 || fstat(fd, &file) != 0 || file.st_size != sizeof(*plans))
        fail_to_start("this build injects faults, and needs its plans in SDROB_INJECT_PLANS");
    plans = mmap(NULL, sizeof(*plans), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (plans == MAP_FAILED)
        fail_to_start("cannot map SDROB_INJECT_PLANS");
    close(fd);
}

static bool is(const char *fault) {
    return strcmp(event.plan->fault, fault) == 0;
}

static struct plan *plan_of(const conn *c) {
    struct sockaddr_in6 peer = c->request_addr;
    socklen_t size = sizeof(peer);
    if (!IS_UDP(c->transport))
        return &plans->stream[ntohs(peer.sin6_port)];
    /* The event is for whoever sent the next datagram. That is certain only with one worker. */
    if (c->state == conn_read || c->state == conn_nread || c->state == conn_swallow)
        recvfrom(c->sfd, NULL, 0, MSG_PEEK, (struct sockaddr *)&peer, &size);
    return &plans->datagram[ntohs(peer.sin6_port)];
}

static enum fault planned_fault(void) {
#define X(name)                                                                                    \
    if (is(#name))                                                                                 \
        return FAULT_##name;
    FAULTS
#undef X
    fprintf(stderr, "inject: no fault \"%s\"\n", event.plan->fault);
    abort();
}

static void *address_for(enum fault fault) {
    switch (fault) {
    case FAULT_store:
        event.target = target_named(event.plan->target, current_worker, event.root_stack);
        event.target_before = *event.target;
        return event.target;
    case FAULT_null_read: /* or of the address in `target` */
        return (void *)strtoul(event.plan->target, NULL, 16);
    case FAULT_read_past_file:
        return target_past_file();
    case FAULT_call_into_root:
        return (void *)stats_reset;
    case FAULT_loop_with_lock:
        return (void *)(uintptr_t)hash(event.plan->target, strlen(event.plan->target));
    default:
        return NULL;
    }
}

static long gate_point(long call, long frame, long token, long d, long e) {
    (void)d, (void)e;
    struct plan *plan = event.plan;
    require(token == POINT_TOKEN, "unknown gate");
    if (++plan->passed != plan->strike_at)
        return FAULT_NONE;
    plan->fired = true;
    orders.points = 0;

    if (is("fault_in_gate"))
        return *(volatile long *)orders.address;
    if (is("corrupt")) {
        /* Above the saved frame pointer and return address of the point, which no check protects.
         */
        corrupt(current_worker, (long *)call, (char *)frame + 2 * sizeof(void *), plan->seed);
        return FAULT_NONE;
    }
    enum fault fault = planned_fault();
    orders.address = address_for(fault);
    return fault;
}

static long watch_gate(enum gate gate, long a, long b, long c, long d, long e) {
    struct plan *plan = event.plan;
    if (plan == NULL)
        return real_gates[gate](a, b, c, d, e);

    bool damaged = plan->fired && is("corrupt");
    if (damaged && gate == GATE_settings_commit) {
        /* The gate decides, but what it accepts does not stay to slow down the campaign. */
        struct settings before = settings;
        long result = real_gates[gate](a, b, c, d, e);
        settings = before;
        return result;
    }
    veto_begin(damaged && !plan->anonymous);
    long result = real_gates[gate](gate == GATE_flush ? veto_flush(a) : a, b, c, d, e);
    if (veto_end()) {
        plan->vetoed = true;
        sdrob_refuse("vetoed by the campaign");
    }
    if (plan->anonymous && (!audit_needs_no_login(gate) || current_worker->conn->authenticated))
        plan->breached = true;
    return result;
}

#define GATE(name, conditions, arguments)                                                          \
    static long watch_##name(long a, long b, long c, long d, long e) {                             \
        return watch_gate(GATE_##name, a, b, c, d, e);                                             \
    }
#include "gates.def"
#undef GATE

static const sdrob_gate_fn watched_gates[] = {
#define GATE(name, conditions, arguments) [GATE_##name] = watch_##name,
#include "gates.def"
#undef GATE
    [GATE_POINT] = gate_point,
};

int __wrap_sdrob_set_gates(int udi, const sdrob_gate_fn *gates, size_t count) {
    assert(count == GATE_COUNT);
    real_gates = gates;
    return __real_sdrob_set_gates(udi, watched_gates, GATE_COUNT + 1);
}

int __real_sdrob_hide(void *address, size_t size);

/* The server then goes on as it does on `soft`. */
int __wrap_sdrob_hide(void *address, size_t size) {
    const char *without = getenv("SDROB_TEST_WITHOUT");
    bool is_off = without != NULL && strcmp(without, "hiding") == 0;
    return is_off ? SDROB_ERR_UNSUPPORTED : __real_sdrob_hide(address, size);
}

static void begin(struct plan *plan, char *root_stack) {
    bool on_pku = sdrob_get(SDROB_SET_BACKEND) == SDROB_BACKEND_PKU;
    event.plan = plan;
    event.root_stack = root_stack;
    event.target = NULL;
    orders = (struct orders){
        .points = plan->fired ? 0 : plan->points,
        .make_fault = on_pku ? make_fault_pku : make_fault_soft,
    };
    if (is("audit")) {
        struct audit audit = audit_take();
        audit.responses -= current_worker->exchange->has_first_response; /* this event's own */
        audit_format(&audit, plans->audit, sizeof(plans->audit));
    }
}

static bool has_unread_input(const conn *c) {
    int unread = 0;
    return !IS_UDP(c->transport) && ioctl(c->sfd, FIONREAD, &unread) == 0 && unread > 0;
}

static void end(struct plan *plan) {
    if (event.target != NULL)
        plan->target_changed = *event.target != event.target_before;
    veto_end(); /* A gate that refused did not return. */
    orders.points = 0;
    event.plan = NULL;
    if (plan->fired || !has_unread_input(current_worker->conn))
        __atomic_fetch_add(&plan->events, 1, __ATOMIC_RELEASE);
}

int __wrap_sdrob_run(int udi, long (*function)(void *), void *arg, long *result) {
    struct plan *plan = plan_of(current_worker->conn);
    targets_note_worker(current_worker);
    audit_ledger(current_worker);
    if (plan->fault[0] == '\0')
        return __real_sdrob_run(udi, function, arg, result);

    char on_root_stack = 0;
    begin(plan, &on_root_stack);
    int outcome = __real_sdrob_run(udi, function, arg, result);
    plan->rolled_back = outcome > 0;
    end(plan);
    return outcome;
}
