#include "root/recovery/ending.h"

#include <signal.h>

#include "root/base/clock.h"
#include "root/recovery/handover.h"
#include "root/recovery/threads.h"
#include "root/base/exports.h"
#include "root/report/log.h"
#include "root/report/offenders.h"
#include "root/report/tally.h"

#define GRACE_NS (NS_PER_SECOND / 10)

_Atomic pid_t ending_thread;

const char *ending_cause_name(uint32_t cause) {
    static const char *const names[ENDING_CAUSES] = {"unknown", "segv",   "bus",    "fpe",
                                                     "ill",     "abort",  "trap",   "sys",
                                                     "hang",    "killed", "upgrade"};
    return names[cause < ENDING_CAUSES ? cause : ENDING_UNKNOWN];
}

bool ending_claim(void) {
    pid_t nobody = 0;
    return atomic_compare_exchange_strong(&ending_thread, &nobody, gettid());
}

static bool others_are_busy(void) {
    const struct pulse *pulse;
    for (int i = 0; (pulse = threads_pulse(i)) != NULL; i++) {
        if (pulse != &own_pulse && pulse->in_event)
            return true;
    }
    return log_is_behind();
}

void ending_await_others(void) {
    uint64_t deadline = monotonic_ns() + GRACE_NS;
    while (others_are_busy() && monotonic_ns() < deadline)
        nanosleep(&(struct timespec){.tv_nsec = 100000}, NULL);
}

void ending_leave_tallies(void) {
    size_t size;
    const void *memory = offenders_memory(&size);
    handover_write_note(NOTE_OFFENDERS, memory, size);
    memory = tally_memory(&size);
    handover_write_note(NOTE_TALLY, memory, size);
}

void ending_take_tallies(void) {
    size_t size;
    void *memory = offenders_memory(&size);
    if (handover_read_note(NOTE_OFFENDERS, memory, size))
        offenders_check_memory();
    memory = tally_memory(&size);
    handover_read_note(NOTE_TALLY, memory, size);
}

void ending_launch(int program, enum arrival arrival) {
    int pending = upstream_stop_signal();
    launch(program, arrival, pending != 0 ? pending : settings.sig_hup ? SIGHUP : 0);
}
