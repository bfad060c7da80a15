#include "root/report/limit.h"

#include <signal.h>
#include <stdlib.h>

#include "memcached.h"

#include "root/base/clock.h"
#include "root/base/exports.h"
#include "root/base/fail.h"
#include "root/base/options.h"
#include "root/report/json.h"

/* The times of the latest max_rollbacks rollbacks, as a ring. */
static uint64_t *recent;
static uint64_t count;
static bool reached;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* Upstream ignores a restart file that was saved in the current second, and supervisors are quicker
 * than that. */
static void let_restart_file_age(void) {
    if (!__atomic_load_n(&reached, __ATOMIC_RELAXED) || settings.memory_file == NULL)
        return;
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    until = (struct timespec){.tv_sec = until.tv_sec + 1};
    pthread_cond_t never = PTHREAD_COND_INITIALIZER;
    /* Unlike a sleep, this passes the filter of -o drop_privileges. */
    pthread_mutex_lock(&lock);
    while (pthread_cond_timedwait(&never, &lock, &until) == 0) {
    }
    pthread_mutex_unlock(&lock);
}

void limit_start(void) {
    if (options.max_rollbacks == 0)
        return;
    recent = calloc(options.max_rollbacks, sizeof(*recent));
    if (recent == NULL || atexit(let_restart_file_age) != 0)
        fail_to_start("no memory for sdrob_max_rollbacks");
}

static void log_exit(void) {
    struct json line;
    json_begin(&line, "sdrob_exit");
    json_number(&line, "rollbacks", options.max_rollbacks);
    json_number(&line, "window", options.rollback_window);
    json_log(&line);
}

void limit_note_rollback(void) {
    uint64_t limit = options.max_rollbacks;
    if (limit == 0)
        return;
    pthread_mutex_lock(&lock);
    uint64_t now = monotonic_ns();
    recent[count++ % limit] = now;
    uint64_t oldest = recent[count % limit];
    if (!reached && count >= limit && now - oldest <= options.rollback_window * NS_PER_SECOND) {
        __atomic_store_n(&reached, true, __ATOMIC_RELAXED);
        if (options.on_max_rollbacks == THEN_UPGRADE) {
            log_notice("%ld rollbacks: upgrading in place, for a new address layout", (long)limit);
            kill(getpid(), SIGUSR2);
        } else {
            log_exit();
            upstream_stop_gracefully();
        }
    }
    pthread_mutex_unlock(&lock);
}
