#include "monitor/ticks.h"

#include <string.h>
#include <time.h>

#include "base/backend.h"
#include "base/settings.h"
#include "monitor/entry.h"

/* Without a time limit, ticks only tell the threads of a shared domain about each other's faults.
 */
#define PEER_TICK_NS 50000000L
#define NS_PER_MS 1000000L
#define NS_PER_SECOND 1000000000L
#define SIGNALS_TO_TRY 8

int rob_tick_signal;

/* An emulator such as qemu-user has no way to deliver the highest signals. */
void rob_ticks_choose_signal(void) {
    for (rob_tick_signal = SIGRTMAX - 1; rob_tick_signal > SIGRTMAX - SIGNALS_TO_TRY;
         rob_tick_signal--) {
        struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = rob_tick_signal};
        timer_t timer;
        if (timer_create(CLOCK_MONOTONIC, &event, &timer) == 0 ? timer_delete(timer) == 0
                                                               : errno != EINVAL)
            return;
    }
}

static int refused(const char *call) {
    return rob_explain(
        SDROB_ERR_NO_TIMER, "the time limit needs a timer for each thread (%s: %s)%s", call,
        strerror(errno),
        errno == EAGAIN ? "; the limit on pending signals is too low: see ulimit -i" : "");
}

int rob_ticks_start(struct thread *thread) {
    if (thread->has_timer || !rob_backend.isolates)
        return SDROB_OK;
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = rob_tick_signal};
    event._sigev_un._tid = thread->tid;
    if (timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &thread->timer) != 0)
        return refused("timer_create");
    thread->has_timer = true;
    long limit_ms = rob_settings[SDROB_SET_TIME_LIMIT_MS];
    long ns = limit_ms != 0 ? limit_ms * NS_PER_MS / TICKS_PER_LIMIT : PEER_TICK_NS;
    struct timespec period = {ns / NS_PER_SECOND, ns % NS_PER_SECOND};
    if (timer_settime(thread->timer, 0, &(struct itimerspec){period, period}, NULL) != 0)
        return refused("timer_settime");
    return SDROB_OK;
}
