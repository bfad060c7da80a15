#include "root/recovery/steps.h"

#include <dirent.h>
#include <errno.h>
#include <sdrob.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/resource.h>

#include "memcached.h"

#include "root/base/clock.h"
#include "root/base/exports.h"
#include "root/base/fail.h"
#include "root/base/options.h"
#include "root/recovery/arena.h"
#include "root/recovery/connections.h"
#include "root/recovery/crash.h"
#include "root/recovery/digest.h"
#include "root/recovery/estate.h"
#include "root/recovery/fence.h"
#include "root/recovery/files.h"
#include "root/recovery/handover.h"
#include "root/recovery/listeners.h"
#include "root/recovery/parts.h"
#include "root/recovery/restart_file.h"
#include "root/recovery/state.h"
#include "root/recovery/backtrace.h"
#include "root/recovery/upgrade.h"
#include "root/recovery/watchdog.h"

#define DEFAULT_HANG_LIMIT_MS 4000

bool recovery_is_successor(void) {
    return launch_arrival() != ARRIVAL_FIRST;
}

int recovery_begin(int argc, char **argv) {
    launch_begin(argc, argv);
    if (launch_arrival() == ARRIVAL_PROBE)
        return argc - 1;
    upgrade_listen();
    if (recovery_is_successor()) {
        crash_enter(launch_arrival() == ARRIVAL_UPGRADE ? CRASH_REVERTS
                    : launch_arrival() == ARRIVAL_RETRY ? CRASH_GIVES_UP
                                                        : CRASH_RETRIES);
        crash_install();
        files_use_copies(true);
    }
    return argc;
}

static void sort_descriptors(void) {
    DIR *folder = opendir("/proc/self/fd");
    if (folder == NULL)
        fail_to_start("cannot list the inherited descriptors: %s", strerror(errno));
    for (const struct dirent *entry; (entry = readdir(folder)) != NULL;) {
        int fd = (int)strtol(entry->d_name, NULL, 10);
        if (fd > STDERR_FILENO && fd != dirfd(folder) && !launch_is_bequeathed(fd) &&
            !connections_claim(fd) && !listeners_claim(fd))
            close(fd);
    }
    closedir(folder);
}

void recovery_options_parsed(void) {
    if (launch_arrival() == ARRIVAL_PROBE)
        upgrade_answer_probe();
    if (!recovery_is_successor())
        return;
    if (!handover_open())
        fail_to_start("cannot open the hand-over memory: %s", strerror(errno));
    connections_open();
    sort_descriptors();
}

static const char *failure(const char *what) {
    static char text[128];
    snprintf(text, sizeof(text), "%s: %s", what, strerror(errno));
    return text;
}

static const char *obstacle(void) {
    struct rlimit file_size;
    if (sdrob_get(SDROB_SET_BACKEND) == SDROB_BACKEND_OFF)
        return "backend=off";
    if (settings.drop_privileges)
        return "drop_privileges forbids execve";
    if (getrlimit(RLIMIT_FSIZE, &file_size) == 0 && file_size.rlim_cur != RLIM_INFINITY)
        return "ulimit -f limits the memory that would be kept";
    if (getauxval(AT_BASE) == 0)
        return "started through the dynamic loader, which hides the binary";
    if (access("/proc/self/exe", X_OK) != 0)
        return failure("/proc/self/exe cannot be run");
    if (settings.memory_file == NULL && !arena_reserve())
        return failure("no shared memory for the slabs");
    if (!recovery_is_successor() && !handover_open())
        return failure("no shared memory for the hand-over");
    return NULL;
}

const char *recovery_decide(void) {
    bool asked = options.recover == RECOVER_ON || options.recover == RECOVER_FILE ||
                 options.hang_limit_ms > 0 || options.on_max_rollbacks == THEN_UPGRADE;
    if (options.recover == RECOVER_FILE && settings.memory_file == NULL)
        fail_to_start("sdrob_recover=file needs a restart file, given with -e");
    const char *reason = options.recover == RECOVER_OFF ? "sdrob_recover=off" : obstacle();
    if (reason != NULL && (asked || recovery_is_successor()))
        fail_to_start("the options ask for recovery, which cannot be had: %s", reason);
    if (reason != NULL) {
        bool chosen = options.recover == RECOVER_OFF;
        options.recover = RECOVER_OFF;
        options.hang_limit_ms = 0;
        return chosen ? NULL : reason;
    }
    if (options.recover == OPTION_UNSET)
        options.recover = RECOVER_ON;
    if (options.hang_limit_ms == OPTION_UNSET)
        options.hang_limit_ms = DEFAULT_HANG_LIMIT_MS;
    return NULL;
}

void recovery_arm(void) {
    if (options.recover == RECOVER_OFF)
        return;
    launch_prepare(HANDOVER_FORMAT);
    fence_off_globals();
    threads_start();
    backtrace_start();
    if (recovery_is_successor()) {
        sigset_t none;
        sigemptyset(&none);
        pthread_sigmask(SIG_SETMASK, &none, NULL);
    } else {
        connections_open();
        crash_enter(CRASH_GIVES_UP);
        crash_install();
    }
    estate_open();
    crash_adopt_dumper(estate.ending.dumper);
    if (!recovery_is_successor() && settings.memory_file != NULL) {
        restart_file_measure();
        crash_enter(CRASH_RETRIES);
    }
}

void recovery_forgive_or_abort(void) {
    if (options.recover == RECOVER_FILE)
        return;
    crash_enter(CRASH_DIES);
    abort();
}

/* Even with recovery off, SIGUSR2 gets an answer. */
void recovery_start_threads(void) {
    upgrade_start();
}

void recovery_serve(void) {
    if (options.recover != RECOVER_OFF) {
        files_use_copies(false);
        listeners_close_unused();
        launch_forget("PREVIOUS");
        parts_stop_slab_moves();
        state_heartbeat(monotonic_ns());
        if (estate.follows) {
            estate.outcome.connections = connections_count();
            journal_record(&estate.ending, &estate.outcome);
        }
        handover_clear_notes();
        watchdog_start(options.hang_limit_ms);
        crash_enter(CRASH_RECOVERS);
        connections_resume();
    }
    upgrade_allow();
}

/* If the image is ending already, the next one gets the signal to stop. */
void recovery_disarm(void) {
    if (options.recover == RECOVER_OFF)
        return;
    if (upstream_stop_signal() == 0)
        abort(); /* Nobody asked to stop: damage has ended the main loop. */
    while (!ending_claim())
        sleep(1);
    crash_enter(CRASH_DIES);
    parts_release_slab_moves();
}

void recovery_close(void) {
    if (options.recover == RECOVER_FILE)
        estate_close();
}
