#include "start/proof.h"

#include <unistd.h>

#include "base/settings.h"
#include "monitor/domain.h"
#include "monitor/entry.h"
#include "monitor/registry.h"
#include "monitor/thread.h"
#include "probe/probe.h"

#define PROBE_DOMAIN 1

static volatile sig_atomic_t signalled;

static void note_signal(int number) {
    signalled = number;
}

static int try_write(struct probe *probe, const char *when) {
    int result = rob_run(NULL, PROBE_DOMAIN, rob_probe, probe, NULL);
    if (result < 0)
        return result;
    if (probe->written || rob_self.thread->fault.address != &probe->written ||
        (probe->thread != 0 && !signalled))
        return rob_explain(SDROB_ERR_UNSUPPORTED,
                           "in a trial on this kernel and processor, %s a signal, %s", when,
                           probe->written ? "a domain wrote to root's memory"
                                          : "a domain did not run as it should");
    return SDROB_OK;
}

static int try_writes(void) {
    int result = rob_thread_prepare(0);
    if (result != SDROB_OK)
        return result;
    struct domain *domain = rob_domain_new(NULL, SDROB_EXECUTION_DOMAIN | SDROB_NO_TIME_LIMIT);
    if (domain == NULL || rob_context_new(domain, GRANULE, GRANULE) == NULL)
        return SDROB_ERR_NO_MEMORY;
    rob_name(domain, PROBE_DOMAIN);
    result = try_write(&(struct probe){0}, "before");
    signalled = 0;
    return result != SDROB_OK ? result
                              : try_write(&(struct probe){getpid(), gettid(), false}, "after");
}

int rob_prove_isolation(void) {
    struct sigaction action;
    sigset_t probe_signal, mask;
    stack_t stack;
    sigemptyset(&probe_signal);
    sigaddset(&probe_signal, PROBE_SIGNAL);
    sigaltstack(NULL, &stack);
    sigaction(PROBE_SIGNAL, &(struct sigaction){.sa_handler = note_signal}, &action);
    pthread_sigmask(SIG_UNBLOCK, &probe_signal, &mask);
    int result = try_writes();
    rob_thread_finish();
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    sigaction(PROBE_SIGNAL, &action, NULL);
    sigaltstack(&stack, NULL);
    return result;
}
