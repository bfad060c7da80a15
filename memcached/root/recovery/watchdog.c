/* A thread is charged only for what it did itself: the CPU time that it used, or time spent waiting
 * for a lock with no excuse. While the lock's holder may want to run, a wait counts only as far as
 * the process got the CPU. One look charges at most two periods, however long ago the last was,
 * so a paused or starved process adds next to nothing. */
#include "root/recovery/watchdog.h"

#include <sdrob.h>
#include <stdlib.h>

#include "root/base/clock.h"
#include "root/base/fail.h"
#include "root/base/thread.h"
#include "root/recovery/crash.h"
#include "root/recovery/ending.h"
#include "root/recovery/stall.h"
#include "root/recovery/state.h"
#include "root/base/exports.h"

#define NS_PER_MS UINT64_C(1000000)
#define LONGEST_PERIOD_NS (250 * NS_PER_MS)

/* For the thread that ends the image, and beyond the time limit for a rollback. */
#define PATIENCE_NS (2 * NS_PER_SECOND)

static uint64_t limit_ns, period_ns;
static struct watch {
    uint64_t progress;
    bool poked;
    uint64_t cpu_ns, others_ns, spun_ns, waited_ns;
} *watches;
static bool has_frozen;

static uint64_t least(uint64_t a, uint64_t b) {
    return a < b ? a : b;
}

/* One event can move gigabytes. */
static uint64_t progress_of(const struct pulse *pulse) {
    if (pulse->worker == NULL)
        return pulse->beats;
    return pulse->beats + __atomic_load_n(&pulse->worker->stats.bytes_written, __ATOMIC_RELAXED) +
           __atomic_load_n(&pulse->worker->stats.bytes_read, __ATOMIC_RELAXED);
}

static uint64_t time_on(clockid_t clock) {
    struct timespec time = {0};
    clock_gettime(clock, &time);
    return (uint64_t)time.tv_sec * NS_PER_SECOND + (uint64_t)time.tv_nsec;
}

static uint64_t cpu_time_of(const struct pulse *pulse) {
    clockid_t clock;
    return pthread_getcpuclockid(pulse->thread, &clock) == 0 ? time_on(clock) : 0;
}

/* Of all threads but this one. The two readings are apart, so it can fall a little. */
static uint64_t cpu_time_of_others(void) {
    uint64_t own = time_on(CLOCK_THREAD_CPUTIME_ID);
    return time_on(CLOCK_PROCESS_CPUTIME_ID) - own;
}

/* A loop in a domain is the time limit's to end, with a rollback. */
static uint64_t spin_limit(const struct pulse *pulse) {
    uint64_t time_limit = (uint64_t)sdrob_get(SDROB_SET_TIME_LIMIT_MS) * NS_PER_MS;
    if (!pulse->in_event || !pulse->in_domain || time_limit == 0)
        return limit_ns;
    return time_limit + PATIENCE_NS > limit_ns ? time_limit + PATIENCE_NS : limit_ns;
}

static void look_at(const struct pulse *pulse, struct watch *watch, uint64_t elapsed) {
    uint64_t progress = progress_of(pulse);
    if (progress != watch->progress) {
        *watch = (struct watch){.progress = progress};
        return;
    }
    uint64_t cpu = cpu_time_of(pulse);
    uint64_t others = cpu_time_of_others();
    uint64_t worked = others - least(others, watch->others_ns);
    if (!watch->poked) {
        watch->poked = true;
        threads_poke(pulse); /* it may just be idle */
    } else {
        enum stall stall = stall_of(pulse->id);
        if (stall == STALL_EXCUSED)
            watch->spun_ns += least(cpu - watch->cpu_ns, elapsed);
        else
            watch->waited_ns += stall == STALL_DEAD ? elapsed : least(worked, elapsed);
    }
    watch->cpu_ns = cpu;
    watch->others_ns = others;
    bool waits = watch->waited_ns > watch->spun_ns;
    uint64_t charged = watch->waited_ns + watch->spun_ns;
    if (charged >= (waits ? limit_ns : spin_limit(pulse))) {
        has_frozen = true;
        crash_frozen(pulse, charged, waits);
    }
}

static void note_hash_power(void) {
    static unsigned noted;
    unsigned power = __atomic_load_n(&stats_state.hash_power_level, __ATOMIC_RELAXED);
    if (power == noted)
        return;
    state_edit()->hash_power = noted = power;
    state_commit();
}

static void *watch_threads(void *unused) {
    uint64_t ending_for = 0;
    for (uint64_t before = monotonic_ns();;) {
        nanosleep(&(struct timespec){.tv_nsec = (long)period_ns}, NULL);
        uint64_t now = monotonic_ns();
        uint64_t elapsed = least(now - before, 2 * period_ns);
        before = now;
        if (has_frozen || ending_thread != 0) {
            if ((ending_for += elapsed) < PATIENCE_NS)
                continue;
            crash_force();
            return unused; /* the server is stopping */
        }
        state_heartbeat(now);
        note_hash_power();
        crash_reap_dumper();
        const struct pulse *pulse;
        for (int i = 0; limit_ns != 0 && !has_frozen && (pulse = threads_pulse(i)) != NULL; i++)
            look_at(pulse, &watches[i], elapsed);
    }
}

static void beat(evutil_socket_t fd, short events, void *unused) {
    (void)fd, (void)events, (void)unused;
    pulse_beat();
}

void watchdog_start(long hang_limit_ms) {
    static struct event timer;
    limit_ns = (uint64_t)hang_limit_ms * NS_PER_MS;
    period_ns = limit_ns != 0 ? least(limit_ns / 16, LONGEST_PERIOD_NS) : LONGEST_PERIOD_NS;
    /* A timer would make every wait dearer for a worker, but the main thread has one already. */
    event_assign(&timer, upstream_main_base(), -1, EV_PERSIST, beat, NULL);
    event_add(&timer, &(struct timeval){.tv_usec = (long)(period_ns / 1000)});

    watches = calloc((size_t)settings.num_threads + 1, sizeof(*watches));
    if (watches == NULL)
        fail_to_start("no memory to watch the threads");
    start_thread("mc-sdrob-watch", watch_threads);
}
