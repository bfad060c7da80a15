/* What a thread needs before it enters a domain. All of it is done when the thread makes its first
 * execution domain, so that it may restrict its system calls afterwards. */
#include "monitor.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

/* The program's own handlers run on it too. */
#define SIGNAL_STACK_SIZE (16 * GRANULE)
#define SIGNAL_MAPPING_SIZE (GRANULE + SIGNAL_STACK_SIZE)

/* Without a time limit, ticks only tell the threads of a shared domain about each other's faults.
 */
#define PEER_TICK_NS 50000000L
#define NS_PER_MS 1000000L
#define NS_PER_SECOND 1000000000L

static struct recycler threads = {.size = sizeof(struct thread)};
static pthread_key_t exit_key;

static int system_error(const char *call) {
    int error = errno == ENOMEM || errno == EAGAIN ? SDROB_ERR_NO_MEMORY : SDROB_ERR_UNSUPPORTED;
    return rob_explain(error, "%s: %s", call, strerror(errno));
}

/* The timer counts this thread's CPU time, so a paused or overloaded machine does not advance it,
 * and it never wakes a thread that is waiting. */
int rob_thread_start_ticks(struct thread *thread) {
    if (thread->has_timer || rob_config.backend == SDROB_BACKEND_OFF)
        return SDROB_OK;
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = TICK_SIGNAL};
    event._sigev_un._tid = thread->tid;
    if (timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &thread->timer) != 0)
        return system_error("timer_create");
    thread->has_timer = true;
    long ns = rob_config.time_limit_ms != 0 ? rob_config.time_limit_ms * NS_PER_MS / TICKS_PER_LIMIT
                                            : PEER_TICK_NS;
    struct timespec period = {ns / NS_PER_SECOND, ns % NS_PER_SECOND};
    if (timer_settime(thread->timer, 0, &(struct itimerspec){period, period}, NULL) != 0)
        return system_error("timer_settime");
    return SDROB_OK;
}

/* No range of code is exempt. The selector is set and cleared together with in_domain. */
static int filter_syscalls(void) {
    if (!defence_on("filter"))
        return SDROB_OK;
    if (prctl(PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_ON, 0L, 0L, &rob_self.syscall_selector))
        return system_error("Syscall User Dispatch");
    return SDROB_OK;
}

static int add_signal_stack(struct thread *thread) {
    char *mapping = rob_map(SIGNAL_MAPPING_SIZE, false);
    if (mapping == NULL)
        return SDROB_ERR_NO_MEMORY;
    stack_t stack = {.ss_sp = mapping + GRANULE, .ss_size = SIGNAL_STACK_SIZE};
    if (rob_protect(stack.ss_sp, stack.ss_size, PROT_READ | PROT_WRITE, rob_signal_key))
        thread->signal_stack = rob_region_add(NULL, stack.ss_sp, stack.ss_size, REGION_MONITOR);
    if (thread->signal_stack == NULL) {
        munmap(mapping, SIGNAL_MAPPING_SIZE);
        return SDROB_ERR_NO_MEMORY;
    }
    return sigaltstack(&stack, NULL) == 0 ? SDROB_OK : system_error("sigaltstack");
}

static void finish_thread(void *state) {
    struct thread *thread = state;
    while (rob_self.current != NULL) /* the thread ended in a gate */
        rob_leave(rob_self.current, true);
    rob_destroy_thread_domains(thread);
    if (thread->has_timer)
        timer_delete(thread->timer);
    if (rob_config.strict)
        prctl(PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_OFF, 0L, 0L, 0L);
    if (thread->signal_stack != NULL &&
        sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL) == 0) {
        char *mapping = thread->signal_stack->base - GRANULE;
        rob_region_forget(thread->signal_stack);
        munmap(mapping, SIGNAL_MAPPING_SIZE);
    }
    if (rob_self.keyed)
        rob_keys_remove_thread(thread);
    rob_self.thread = NULL;
    rob_object_free(&threads, thread);
}

static int arm(struct thread *thread) {
    if (rob_config.backend == SDROB_BACKEND_OFF)
        return SDROB_OK;
    if (rob_config.backend == SDROB_BACKEND_PKU) {
        rob_keys_add_thread(thread);
        if (!rob_cpu_unregister_rseq())
            return system_error("unregistering rseq");
    }
    int result = add_signal_stack(thread);
    if (result == SDROB_OK && rob_config.time_limit_ms != 0 && defence_on("time_limit"))
        result = rob_thread_start_ticks(thread);
    if (result == SDROB_OK && rob_config.strict)
        result = filter_syscalls();
    rob_signals_prepare_thread();
    return result;
}

int rob_thread_prepare(void) {
    if (rob_self.thread != NULL)
        return SDROB_OK;
    struct thread *thread = rob_object_new(&threads);
    if (thread == NULL)
        return SDROB_ERR_NO_MEMORY;
    thread->self = &rob_self;
    thread->tid = gettid();
    TAILQ_INIT(&thread->guarded);
    rob_self.thread = thread;
    int result = arm(thread);
    if (result == SDROB_OK && pthread_setspecific(exit_key, thread) != 0)
        result = SDROB_ERR_NO_MEMORY;
    if (result != SDROB_OK)
        finish_thread(thread);
    return result;
}

static void before_fork(void) {
    pthread_mutex_lock(&rob_lock);
}

static void after_fork_in_parent(void) {
    pthread_mutex_unlock(&rob_lock);
}

/* A child inherits neither timers nor the filter, and must not run on without them. */
static void after_fork_in_child(void) {
    pthread_mutex_unlock(&rob_lock);
    rob_keys_after_fork();
    struct thread *thread = rob_self.thread;
    if (thread == NULL)
        return;
    thread->tid = gettid();
    bool had_timer = thread->has_timer;
    thread->has_timer = false;
    if ((had_timer && rob_thread_start_ticks(thread) != SDROB_OK) ||
        (rob_config.strict && filter_syscalls() != SDROB_OK))
        __builtin_abort();
}

int rob_threads_start(void) {
    static bool done;
    if (!done && (pthread_key_create(&exit_key, finish_thread) != 0 ||
                  pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child) != 0))
        return rob_explain(SDROB_ERR_NO_MEMORY,
                           "cannot register the thread exit and fork handlers");
    done = true;
    return SDROB_OK;
}
