/* Faults, ticks, filtered system calls, and the program's own signals.
 *
 * A handler must run as root, on the signal stack, whatever it interrupts. So the kernel knows only
 * rob_signal_entry, and this file takes the place of sigaction and signal to keep it so. The
 * monitor's own signals are never blocked by their handler, so a rollback simply does not return
 * from it. */
#include "monitor.h"

#include <errno.h>
#include <linux/audit.h>
#include <string.h>
#include <sys/single_threaded.h>
#include <sys/syscall.h>
#include <unistd.h>

#define USER_DISPATCH 2 /* SIGSYS's si_code */
#define SETXID_SIGNAL 33

int glibc_sigaction(int number, const struct sigaction *action,
                    struct sigaction *old) __asm__("__sigaction");

static atomic_bool wrapping;
static int tick_signal;

/* What the program asked for, wherever the kernel has rob_signal_entry. */
static struct sigaction wishes[NSIG];

static bool is_fault(int number) {
    if (!defence_on("faults"))
        return false;
    return number == SIGSEGV || number == SIGBUS || number == SIGFPE || number == SIGILL ||
           number == SIGTRAP;
}

static bool is_monitors(int number) {
    return is_fault(number) || number == SIGABRT || number == tick_signal ||
           (number == SIGSYS && rob_config.strict);
}

static bool has_handler(const struct sigaction *action) {
    return action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN;
}

static bool is_wrapped(const struct sigaction *action) {
    return (uintptr_t)action->sa_handler == (uintptr_t)rob_signal_entry;
}

/* A tick must wait for a program's handler, because a rollback would cut that short.
 *
 * Where the signal stack has a key, the kernel cannot deliver a signal until a handler has loaded
 * PKRU, and kills the process instead. So all signals wait, until unblock_others. */
static int install(int number, const struct sigaction *wish) {
    struct sigaction action = *wish;
    if (is_monitors(number)) {
        action = (struct sigaction){.sa_flags = SA_NODEFER | SA_RESTART};
    } else if (has_handler(wish) && defence_on("signals")) {
        sigaddset(&action.sa_mask, tick_signal);
    } else {
        return glibc_sigaction(number, wish, NULL);
    }
    if (rob_signal_key != 0)
        memset(&action.sa_mask, 0xff, sizeof action.sa_mask);
    action.sa_handler = (sighandler_t)rob_signal_entry;
    action.sa_flags |= SA_SIGINFO | SA_ONSTACK;
    wishes[number] = *wish;
    return glibc_sigaction(number, &action, NULL);
}

static void unblock_others(int number, const ucontext_t *frame) {
    sigset_t mask = frame->uc_sigmask;
    if (!is_monitors(number)) {
        sigorset(&mask, &mask, &wishes[number].sa_mask);
        sigaddset(&mask, tick_signal);
        if (!(wishes[number].sa_flags & SA_NODEFER))
            sigaddset(&mask, number);
    }
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
}

int sigaction(int number, const struct sigaction *action, struct sigaction *old) {
    if (!wrapping)
        return glibc_sigaction(number, action, old);
    struct sigaction before;
    if (glibc_sigaction(number, NULL, &before) != 0)
        return -1;
    if (is_wrapped(&before))
        before = wishes[number];
    if (action != NULL && install(number, action) != 0)
        return -1;
    if (old != NULL)
        *old = before;
    return 0;
}

static sighandler_t set_handler(int number, sighandler_t handler, int flags) {
    struct sigaction action = {.sa_handler = handler, .sa_flags = flags};
    struct sigaction old;
    if (handler == SIG_ERR) {
        errno = EINVAL;
        return SIG_ERR;
    }
    return sigaction(number, &action, &old) == 0 ? old.sa_handler : SIG_ERR;
}

sighandler_t signal(int number, sighandler_t handler) {
    return set_handler(number, handler, SA_RESTART);
}

sighandler_t bsd_signal(int number, sighandler_t handler) {
    return set_handler(number, handler, SA_RESTART);
}

/* What signal means in a program built for strict ISO C. */
sighandler_t __sysv_signal(int number, sighandler_t handler) { // NOLINT: glibc's name
    return set_handler(number, handler, (int)(SA_RESETHAND | SA_NODEFER));
}

void rob_signals_start(void) {
    tick_signal = TICK_SIGNAL;
    wrapping = true;
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;
        if (glibc_sigaction(number, NULL, &action) == 0 && !is_wrapped(&action) &&
            (is_monitors(number) || has_handler(&action)))
            install(number, &action);
    }
}

static void *do_nothing(void *unused) {
    return unused;
}

/* glibc keeps the stack for reuse, and under mlockall all of it is resident. */
static void run_empty_thread(void) {
    pthread_t thread;
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, GRANULE);
    if (pthread_create(&thread, &small, do_nothing, NULL) == 0 ||
        pthread_create(&thread, NULL, do_nothing, NULL) == 0)
        pthread_join(thread, NULL);
    pthread_attr_destroy(&small);
}

/* glibc installs its handler for setuid and the like along with the first thread. Left unwrapped,
 * it could not run in a domain whose system calls are filtered or whose signal stack has a key. */
static void wrap_setxid(void) {
    if ((rob_config.strict || rob_signal_key != 0) && __libc_single_threaded)
        run_empty_thread();
    struct {
        sighandler_t handler;
        unsigned long flags;
        void (*restorer)(void);
        uint64_t mask;
    } action;
    if (syscall(SYS_rt_sigaction, SETXID_SIGNAL, NULL, &action, sizeof action.mask) != 0 ||
        !(action.flags & SA_SIGINFO) || (uintptr_t)action.handler == (uintptr_t)rob_signal_entry)
        return;
    wishes[SETXID_SIGNAL] =
        (struct sigaction){.sa_handler = action.handler, .sa_flags = SA_SIGINFO};
    action.handler = (sighandler_t)rob_signal_entry;
    action.flags |= SA_ONSTACK;
    action.mask = UINT64_MAX;
    syscall(SYS_rt_sigaction, SETXID_SIGNAL, &action, NULL, sizeof action.mask);
}

void rob_signals_prepare_thread(void) {
    wrap_setxid();
    sigset_t signals;
    sigemptyset(&signals);
    for (int number = 1; number < NSIG; number++)
        if (is_monitors(number))
            sigaddset(&signals, number);
    pthread_sigmask(SIG_UNBLOCK, &signals, NULL);
}

static bool sent_by_kernel(const siginfo_t *info) {
    return info->si_code > 0;
}

/* The process ends after this handler has returned, so that the core shows the original place. */
static void die(int number, const siginfo_t *info, ucontext_t *frame) {
    if (is_fault(number) && number != SIGTRAP && sent_by_kernel(info)) {
        sigaddset(&frame->uc_sigmask, number); /* the fault repeats; blocked, it is fatal */
        return;
    }
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    pthread_sigmask(SIG_BLOCK, &only, NULL);
    glibc_sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    (void)raise(number);
}

static void pass_to_program(int number, siginfo_t *info, ucontext_t *frame) {
    struct sigaction wish = wishes[number];
    if (!has_handler(&wish)) {
        if (is_monitors(number) && (wish.sa_handler == SIG_DFL || sent_by_kernel(info)))
            die(number, info, frame);
        return;
    }
    if (is_monitors(number)) {
        /* The kernel would have done this. */
        if (wish.sa_flags & (int)SA_RESETHAND)
            wishes[number].sa_handler = SIG_DFL;
        if (!(wish.sa_flags & SA_NODEFER))
            sigaddset(&wish.sa_mask, number);
        pthread_sigmask(SIG_BLOCK, &wish.sa_mask, NULL);
    }
    if (wish.sa_flags & SA_SIGINFO)
        wish.sa_sigaction(number, info, frame);
    else
        wish.sa_handler(number);
}

static _Noreturn void roll_back(enum sdrob_cause cause, const void *address,
                                const ucontext_t *frame, const char *reason) {
    if (rob_self.keyed)
        rob_load_gate_pkru();
    rob_frame_load_modes(frame);
    rob_roll_back(cause, address, rob_frame_pc(frame), rob_frame_fp(frame), reason);
}

static void on_domain_fault(int number, const siginfo_t *info, ucontext_t *frame) {
    switch (number) {
    case SIGSEGV:
        if (info->si_code != SEGV_PKUERR || !rob_frame_wrote(frame))
            roll_back(SDROB_CAUSE_SEGV, info->si_addr, frame, NULL);
        if (rob_self.keyed)
            rob_load_gate_pkru();
        if (!sdrob_redirect_errno(frame, info->si_addr, rob_self.current->checks.errno_slot))
            roll_back(SDROB_CAUSE_STORE, info->si_addr, frame, NULL);
        return;
    case SIGBUS:
        roll_back(SDROB_CAUSE_BUS, info->si_addr, frame, NULL);
    case SIGFPE:
        roll_back(SDROB_CAUSE_FPE, NULL, frame, NULL);
    default:
        roll_back(SDROB_CAUSE_ILL, NULL, frame, NULL);
    }
}

static void on_domain_syscall(const siginfo_t *info, ucontext_t *frame) {
    if (info->si_arch != AUDIT_ARCH_X86_64 ||
        !rob_syscall_allowed(rob_self.current->domain, info->si_syscall))
        roll_back(SDROB_CAUSE_SYSCALL, NULL, frame, NULL);
    rob_frame_make_syscall(frame, info->si_syscall);
}

/* However long one gate runs it is charged one tick, because `attention` stays set until the gate
 * returns. A loop around gates is charged in full. */
static void on_tick(const siginfo_t *info, const ucontext_t *frame, bool in_domain) {
    struct context *current = rob_self.current;
    if (current == NULL)
        return;
    if (info->si_code == SI_TIMER && rob_config.time_limit_ms != 0 &&
        (in_domain || !rob_self.attention))
        for (struct context *context = current; context != NULL; context = context->domain->parent)
            if (!(context->domain->options & SDROB_NO_TIME_LIMIT))
                context->ticks++;
    if (!in_domain) {
        rob_self.attention = true;
        return;
    }
    if (rob_self.keyed)
        rob_load_gate_pkru();
    enum sdrob_cause verdict = rob_verdict(current);
    if (verdict != SDROB_CAUSE_NONE)
        roll_back(verdict, NULL, frame, NULL);
}

static bool raised_by_thread(const siginfo_t *info) {
    return info->si_code == SI_TKILL;
}

static void dispatch(int number, siginfo_t *info, ucontext_t *frame, bool in_domain) {
    in_domain = in_domain && rob_self.current != NULL;
    if (number == tick_signal)
        on_tick(info, frame, in_domain);
    else if (in_domain && is_fault(number) && (sent_by_kernel(info) || raised_by_thread(info)))
        on_domain_fault(number, info, frame);
    else if (in_domain && number == SIGSYS && info->si_code == USER_DISPATCH)
        on_domain_syscall(info, frame);
    else if (in_domain && number == SIGABRT && raised_by_thread(info))
        roll_back(SDROB_CAUSE_ASSERT, NULL, frame, "abort");
    else if (number != SIGSEGV || info->si_code != SEGV_PKUERR ||
             !rob_keys_repair(frame, (int)info->si_pkey))
        pass_to_program(number, info, frame);
}

/* `in_domain` is what rob_signal_entry found before it cleared the flag. */
void rob_handle_signal(int number, siginfo_t *info, ucontext_t *frame, bool in_domain) {
    int saved_errno = errno;
    struct sdrob_checks saved_checks = sdrob_checks;
    sdrob_checks = rob_root_checks;
    bool nested = rob_frame_in_signal_entry(frame);
    bool resumes_domain = !nested && (in_domain || rob_frame_in_continue(frame));
    if (rob_self.current != NULL && is_vault(rob_self.current->domain))
        rob_self.thread->signal_stack_has_secrets = true;

    if (rob_signal_key != 0)
        unblock_others(number, frame);
    dispatch(number, info, frame, resumes_domain);

    if (resumes_domain)
        rob_frame_continue_domain(frame, &rob_self.thread->continuation);
    errno = saved_errno;
    sdrob_checks = saved_checks;
    /* The interrupted handler has yet to read the flag. Until sigreturn, no other may. */
    if (nested && in_domain) {
        sigset_t all;
        sigfillset(&all);
        pthread_sigmask(SIG_BLOCK, &all, NULL);
        rob_self.in_domain = true;
    }
}
