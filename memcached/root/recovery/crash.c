#include "root/recovery/crash.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <sysexits.h>

#include "root/base/clock.h"
#include "root/recovery/ending.h"
#include "root/recovery/handover.h"
#include "root/recovery/parts.h"
#include "root/recovery/backtrace.h"
#include "root/report/log.h"

static const int fatal_signals[] = {
    [ENDING_SEGV] = SIGSEGV,  [ENDING_BUS] = SIGBUS,   [ENDING_FPE] = SIGFPE, [ENDING_ILL] = SIGILL,
    [ENDING_ABORT] = SIGABRT, [ENDING_TRAP] = SIGTRAP, [ENDING_SYS] = SIGSYS};

static _Atomic enum crash_stage stage;
static _Atomic int postponed;
static _Atomic pid_t dumper;
static _Atomic uint64_t frozen_for_ns;
static _Atomic bool frozen_waiting;

/* The library stands between us and sigaction, and would keep its own handler. */
static void die(int number) {
    static const uint64_t default_action[8];
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    syscall(SYS_rt_sigaction, number, default_action, NULL, sizeof(uint64_t));
    pthread_sigmask(SIG_UNBLOCK, &only, NULL);
    syscall(SYS_tgkill, getpid(), gettid(), number);
    _exit(EX_SOFTWARE); /* process 1 ignores its own signal */
}

/* One at a time, so that a repeated fault cannot fill the machine with them. */
static void dump_core(int number) {
    struct rlimit limit;
    crash_reap_dumper();
    if (dumper > 0 || getrlimit(RLIMIT_CORE, &limit) != 0 || limit.rlim_cur == 0)
        return;
    dumper = launch_fork();
    if (dumper == 0) {
        launch_close_from(0);
        die(number);
    }
}

void crash_adopt_dumper(pid_t child) {
    dumper = child;
}

void crash_reap_dumper(void) {
    pid_t child = dumper;
    if (child > 0 && waitpid(child, NULL, WNOHANG) != 0)
        dumper = 0;
}

static void leave(void) {
    int previous = stage == CRASH_REVERTS ? launch_inherited("PREVIOUS") : -1;
    ending_launch(previous, stage == CRASH_RECOVERS  ? ARRIVAL_FAULT
                            : stage == CRASH_REVERTS ? ARRIVAL_REVERT
                                                     : ARRIVAL_RETRY);
}

static void describe(struct ending *ending, int number, const siginfo_t *info, bool sent) {
    bool frozen = info->si_code == SI_QUEUE && !sent;
    *ending = (struct ending){
        .since_ns = monotonic_ns() - (frozen ? frozen_for_ns : 0),
        .address = info->si_code > 0 ? (uintptr_t)info->si_addr : 0,
        .cause = ENDING_HANG,
        .parts_used = parts_used(),
        .sent = sent,
        .in_event = own_pulse.in_event,
    };
    for (uint32_t cause = ENDING_SEGV; cause <= ENDING_SYS && !frozen; cause++) {
        if (fatal_signals[cause] == number)
            ending->cause = cause;
    }
    if (gettid() == getpid())
        memcpy(ending->thread, "main", sizeof("main"));
    else
        prctl(PR_GET_NAME, ending->thread);
    handover_write_note(NOTE_ENDING, ending, sizeof(*ending));

    const struct pulse *pulse;
    for (int i = 0; (pulse = threads_pulse(i)) != NULL; i++)
        ending->heard_client |= pulse->heard_client;
    if (ending->in_event && own_pulse.peer != NULL && !sent && !(frozen && frozen_waiting))
        ending->peer = *own_pulse.peer;
}

/* Each step may meet damage and fault again, which leads straight to the last. So they go from the
 * most needed to the most risky. */
static void end_image(int number, const siginfo_t *info, bool sent) {
    struct ending ending;
    describe(&ending, number, info, sent);
    ending_await_others();
    ending_leave_tallies();
    dump_core(number);
    ending.dumper = dumper;
    handover_write_note(NOTE_ENDING, &ending, sizeof(ending));
    backtrace_leave();
}

static void on_fatal_signal(int number, siginfo_t *info, void *frame) {
    (void)frame;
    bool sent = info->si_code <= 0 && info->si_pid != getpid();
    if (stage == CRASH_DIES || (stage == CRASH_GIVES_UP && !sent))
        die(number);
    if (sent && stage != CRASH_RECOVERS) {
        postponed = number; /* a second rehearsal is no fault of the first one's recovery */
        return;
    }
    if (ending_claim()) {
        /* Until an image serves, the notes are those of the fault that it recovers from. */
        if (stage == CRASH_RECOVERS || launch_arrival() == ARRIVAL_FIRST)
            end_image(number, info, sent);
    } else if (sent) {
        return;
    } else if (ending_thread != gettid()) {
        own_pulse.in_event = false;
        while (stage != CRASH_DIES)
            sleep(1);
        die(number);
    }
    leave();
    die(number);
}

void crash_frozen(const struct pulse *pulse, uint64_t for_ns, bool waits) {
    frozen_for_ns = for_ns;
    frozen_waiting = waits;
    /* A signal that is queued, unlike abort's, is never taken for a domain's fault. */
    pthread_sigqueue(pulse->thread, SIGABRT, (union sigval){0});
}

void crash_force(void) {
    if (ending_claim())
        end_image(SIGABRT, &(siginfo_t){.si_code = SI_QUEUE}, false);
    if (stage == CRASH_RECOVERS) {
        leave();
        die(SIGABRT);
    }
}

/* Upstream's statuses mean a mistake in the configuration, which no supervisor would retry. */
static void on_exit_status(int status, void *unused) {
    (void)unused;
    if (status == EXIT_SUCCESS || stage == CRASH_DIES || launch_arrival() == ARRIVAL_FIRST)
        return;
    log_drain();
    if (stage == CRASH_REVERTS)
        leave();
    _exit(EX_SOFTWARE);
}

void crash_install(void) {
    struct sigaction action = {.sa_sigaction = on_fatal_signal,
                               .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER | SA_RESTART};
    sigset_t fatal;
    sigemptyset(&fatal);
    for (size_t cause = ENDING_SEGV; cause <= ENDING_SYS; cause++) {
        sigaction(fatal_signals[cause], &action, NULL);
        sigaddset(&fatal, fatal_signals[cause]);
    }
    pthread_sigmask(SIG_UNBLOCK, &fatal, NULL);
    on_exit(on_exit_status, NULL);
}

void crash_enter(enum crash_stage next) {
    stage = next;
    if (next == CRASH_RECOVERS && postponed != 0) {
        siginfo_t info = {.si_signo = postponed, .si_code = SI_USER};
        on_fatal_signal(postponed, &info, NULL);
    }
}
