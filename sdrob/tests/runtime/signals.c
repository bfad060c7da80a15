/* The program's own signals, the time limit and the system call filter. */
#include "harness.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#define FOREVER ((void *)1000000000000)
/* A handler that is not wrapped cannot use the domain's stack. From Linux 6.12 on, the library
 * still gets the resulting fault. */
#define UNWRAPPED_ON_PKU .escape_on_pku = "SIGSEGV", .escape_on_others = "a rollback for segv"

static volatile sig_atomic_t handled;
static char root_byte;

static void count(int number) {
    (void)number;
    handled++;
}

static void set_gate(sdrob_gate_fn gate) {
    static sdrob_gate_fn table;
    table = gate;
    OK(sdrob_create(1, EXECUTION));
    OK(sdrob_set_gates(1, &table, 1));
}

static long wait_for_signals(void *target) {
    volatile double sum = 0;
    long turns = 0;
    for (; handled < (long)target; turns++)
        sum += 1;
    return (long)sum == turns;
}

static long wait_then_write(void *target) {
    wait_for_signals(target);
    return write_byte(&root_byte);
}

static long wait_then_call_the_kernel(void *target) {
    wait_for_signals(target);
    return raw_syscall(SYS_getpid, 0, 0, 0, 0, 0, 0);
}

static void start_profiler(void) {
    (void)signal(SIGPROF, count);
    OK(setitimer(ITIMER_PROF, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL));
}

TEST(a_profilers_handler_runs_as_root, .defence = "signals", .escape = "a rollback for store",
     UNWRAPPED_ON_PKU) {
    OK(sdrob_create(1, EXECUTION));
    start_profiler();
    EQUAL(RUN(1, wait_for_signals, (void *)5), 1);
    ROLLS_BACK(1, wait_then_write, (void *)(handled + 5L), SDROB_CAUSE_STORE);
    OK(sdrob_create(2, VAULT));
    EQUAL(RUN(2, wait_for_signals, (void *)(handled + 5L)), 1);
}

TEST(the_filter_is_back_after_a_signal, .strict_only = true, .defence = "filter",
     .escape = NO_ROLLBACK) {
    start_profiler();
    ROLLS_BACK(1, wait_then_call_the_kernel, (void *)5, SDROB_CAUSE_SYSCALL);
}

static pthread_t main_thread;
static atomic_bool *inside;

static long announce_and_wait(void *target) {
    *inside = true;
    return wait_for_signals(target);
}

static void *send_three(void *unused) {
    while (!*inside)
        usleep(100);
    pthread_kill(main_thread, SIGTERM);
    pthread_kill(main_thread, SIGHUP);
    pthread_kill(main_thread, SIGUSR1);
    return unused;
}

static void count_with_info(int number, siginfo_t *info, void *context) {
    CHECK(info->si_signo == number && context != NULL);
    __atomic_fetch_add(&handled, 1, __ATOMIC_RELAXED);
}

static pthread_t start_thread(void *(*body)(void *)) {
    pthread_t thread;
    main_thread = pthread_self();
    inside = sdrob_calloc(1, 1, sizeof *inside);
    OK(pthread_create(&thread, NULL, body, NULL));
    return thread;
}

TEST(handlers_from_before_and_after_the_start_work, .defence = "signals",
     .escape = "a rollback for store", UNWRAPPED_ON_PKU) {
    struct sigaction action = {.sa_sigaction = count_with_info, .sa_flags = SA_SIGINFO};
    struct sigaction old;
    OK(sigaction(SIGTERM, &action, NULL));
    OK(sigaction(SIGHUP, &action, NULL));
    OK(sdrob_create(1, EXECUTION));
    OK(sigaction(SIGUSR1, &action, NULL));
    pthread_t sender = start_thread(send_three);
    EQUAL(RUN(1, announce_and_wait, (void *)3), 1);
    OK(pthread_join(sender, NULL));
    OK(sigaction(SIGTERM, NULL, &old));
    CHECK(old.sa_sigaction == count_with_info && !(old.sa_flags & SA_ONSTACK));
    EQUAL(signal(SIGSEGV, SIG_DFL), SIG_DFL);
    ROLLS_BACK(1, read_byte, NULL, SDROB_CAUSE_SEGV);
}

TEST(a_default_action_still_applies, .dies_of = SIGTERM) {
    OK(sdrob_create(1, EXECUTION));
    (void)signal(SIGHUP, SIG_IGN);
    (void)signal(SIGUSR1, SIG_IGN);
    start_thread(send_three);
    RUN(1, announce_and_wait, (void *)1);
}

/* glibc makes every thread change its ids, by a signal of its own. */
static void *change_ids(void *unused) {
    while (!*inside)
        usleep(100);
    OK(setgid(getgid()));
    handled = 1;
    return unused;
}

TEST(setgid_in_another_thread_works) {
    OK(sdrob_create(1, EXECUTION));
    pthread_t thread = start_thread(change_ids);
    EQUAL(RUN(1, announce_and_wait, (void *)1), 1);
    OK(pthread_join(thread, NULL));
}

static void leave_quietly(int number) {
    _exit(number == SIGSEGV && handled ? 0 : 1);
}

TEST(the_programs_fault_handler_sees_only_roots_faults) {
    (void)signal(SIGSEGV, leave_quietly);
    ROLLS_BACK(1, read_byte, NULL, SDROB_CAUSE_SEGV);
    handled = 1;
    read_byte(NULL);
    CHECK(false);
}

static long add_one(long a, long b, long c, long d, long e) {
    root_byte = 0;
    return a + b + c + d + e + 1;
}

static long cross_often(void *then_write) {
    long total = 0;
    for (int i = 0; i < 20; i++)
        total = sdrob_gate(total, 0, 0, 0, 0, 0);
    return then_write != NULL ? write_byte(then_write) : total;
}

/* Two timers, so that signals land in every part of a switch, and in each other's handlers. */
TEST(a_storm_of_signals_changes_nothing) {
    OK(sdrob_set(SDROB_SET_TIME_LIMIT_MS, 800));
    set_gate(add_one);
    long period = on_pku() ? 400000 : 40000;
    for (int number = SIGUSR1; number <= SIGUSR2; number += SIGUSR2 - SIGUSR1) {
        timer_t timer;
        struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = number};
        (void)signal(number, count);
        OK(timer_create(CLOCK_MONOTONIC, &event, &timer));
        OK(timer_settime(timer, 0, &(struct itimerspec){{0, period}, {0, period}}, NULL));
        period += period / 100;
    }
    for (long turn = 0; handled < (on_pku() ? 3000 : 20000); turn++) {
        EQUAL(RUN(1, cross_often, NULL), 20);
        if (turn % 16 == 0) {
            ROLLS_BACK(1, cross_often, &root_byte, SDROB_CAUSE_STORE);
            ROLLS_BACK(1, read_byte, NULL, SDROB_CAUSE_SEGV);
        }
    }
    sigset_t blocked;
    OK(pthread_sigmask(SIG_BLOCK, NULL, &blocked));
    CHECK(sigisemptyset(&blocked));
}

static bool in_gate;

static long burn(long ms, long b, long c, long d, long e) {
    in_gate = true;
    for (long start = cpu_ms(); cpu_ms() < start + ms;)
        spin((void *)10);
    in_gate = false;
    return b + c + d + e;
}

static long call_gate_forever(void *arg) {
    while (call_first_gate(arg) == 0) {
    }
    return 0;
}

TEST(the_limit_is_cpu_time_in_one_entry) {
    OK(sdrob_set(SDROB_SET_TIME_LIMIT_MS, 100));
    OK(sdrob_create(1, EXECUTION));
    for (long start = cpu_ms(); cpu_ms() < start + 300;)
        RUN(1, spin, (void *)100);
    long start = cpu_ms();
    ROLLS_BACK(1, spin, FOREVER, SDROB_CAUSE_TIME_LIMIT);
    CHECK(cpu_ms() - start >= 80);
}

TEST(one_long_gate_is_not_charged) {
    OK(sdrob_set(SDROB_SET_TIME_LIMIT_MS, 40));
    set_gate(burn);
    RUN(1, call_first_gate, (void *)200);
}

TEST(a_loop_around_gates_ends_between_them) {
    OK(sdrob_set(SDROB_SET_TIME_LIMIT_MS, 40));
    set_gate(burn);
    ROLLS_BACK(1, call_gate_forever, (void *)1, SDROB_CAUSE_TIME_LIMIT);
    CHECK(!in_gate);
}

static long call_children_forever(void *unused) {
    while (sdrob_call(2, spin, (void *)100, 0, NULL) >= SDROB_OK) {
    }
    return (long)unused;
}

TEST(a_parent_is_charged_for_its_children) {
    OK(sdrob_set(SDROB_SET_TIME_LIMIT_MS, 40));
    ROLLS_BACK(1, call_children_forever, NULL, SDROB_CAUSE_TIME_LIMIT);
}

TEST(ticks_do_not_interrupt_root) {
    OK(sdrob_set(SDROB_SET_TIME_LIMIT_MS, 8));
    OK(sdrob_create(1, EXECUTION));
    for (long start = cpu_ms(); cpu_ms() < start + 100;) {
        spin((void *)50);
        OK(ppoll(NULL, 0, &(struct timespec){0, 10000}, NULL));
    }
}

static long stop_process(void *process) {
    raw_syscall(SYS_kill, (long)process, SIGSTOP, 0, 0, 0, 0);
    return spin((void *)100);
}

TEST(a_pause_is_not_charged) {
    OK(sdrob_set(SDROB_SET_TIME_LIMIT_MS, 200));
    OK(sdrob_create(1, EXECUTION));
    OK(sdrob_allow_syscall(1, SYS_kill));
    pid_t child = fork();
    if (child == 0)
        _exit(sdrob_run(1, stop_process, (void *)(long)getpid(), NULL));
    int status;
    CHECK(waitpid(child, &status, WUNTRACED) == child && WIFSTOPPED(status));
    usleep(500000);
    OK(kill(child, SIGCONT));
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

TEST(a_forked_child_keeps_the_defences, .strict_only = true) {
    OK(sdrob_set(SDROB_SET_TIME_LIMIT_MS, 20));
    OK(sdrob_create(1, EXECUTION));
    pid_t child = fork();
    if (child == 0) {
        ROLLS_BACK(1, spin, FOREVER, SDROB_CAUSE_TIME_LIMIT);
        ROLLS_BACK(1, wait_then_call_the_kernel, NULL, SDROB_CAUSE_SYSCALL);
        _exit(0);
    }
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

static long ask_for_process_id(long a, long b, long c, long d, long e) {
    return getpid() + a + b + c + d + e;
}

TEST(the_policy_is_per_domain_and_spares_gates, .strict_only = true, .defence = "filter",
     .escape = NO_ROLLBACK) {
    set_gate(ask_for_process_id);
    EQUAL(RUN(1, call_first_gate, NULL), getpid());
    ROLLS_BACK(1, wait_then_call_the_kernel, NULL, SDROB_CAUSE_SYSCALL);
    OK(sdrob_allow_syscall(1, SYS_getpid));
    EQUAL(RUN(1, wait_then_call_the_kernel, NULL), getpid());
    ROLLS_BACK(2, wait_then_call_the_kernel, NULL, SDROB_CAUSE_SYSCALL);
    EQUAL(sdrob_allow_syscall(1, -1), SDROB_ERR_INVALID);
}

static long fill_randomly(void *address) {
    return raw_syscall(SYS_getrandom, (long)address, 1, 0, 0, 0, 0);
}

TEST(an_allowed_call_has_the_domains_keys, .only = SDROB_BACKEND_PKU, .defence = "isolation",
     .escape = "RUN(1, fill_randomly, &root_byte) is 1") {
    OK(sdrob_create(1, EXECUTION));
    OK(sdrob_allow_syscall(1, SYS_getrandom));
    EQUAL(RUN(1, fill_randomly, sdrob_malloc(1, 1)), 1);
    EQUAL(RUN(1, fill_randomly, &root_byte), -EFAULT);
}
