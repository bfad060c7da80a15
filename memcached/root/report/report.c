#include "root/report/report.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "root/base/clock.h"
#include "root/base/options.h"
#include "root/base/fail.h"

#define QUEUE_SIZE 256
#define LINE_SIZE 2048

/* The lock is never held while writing. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static struct report queue[QUEUE_SIZE];
static uint64_t queued, written, dropped;
static bool exit_pending;
static uint64_t second_start_ns;
static long lines_this_second;

/* The test suites name a file that gets a copy, since upstream's tests do not keep stderr. */
static int copy_fd = -1;

static void write_all(int fd, const char *text, size_t size) {
    while (size > 0) {
        ssize_t count = write(fd, text, size);
        if (count < 0 && errno != EINTR)
            return;
        if (count > 0) {
            text += count;
            size -= count;
        }
    }
}

/* NULL is the line about exiting. It bypasses stdio's stderr, whose lock workers take with -v. */
static void write_line(const struct report *report) {
    char text[LINE_SIZE];
    FILE *line = fmemopen(text, sizeof(text), "w");
    if (line == NULL)
        return;
    if (report != NULL)
        format_rollback(line, report);
    else
        format_exit(line);
    fclose(line);
    size_t size = strnlen(text, sizeof(text));
    if (copy_fd >= 0)
        write_all(copy_fd, text, size);
    write_all(STDERR_FILENO, text, size);
}

static bool has_work(void) {
    return written < queued || exit_pending;
}

static void *write_lines(void *unused) {
    pthread_mutex_lock(&lock);
    for (;;) {
        while (!has_work())
            pthread_cond_wait(&changed, &lock);
        const struct report *report = written < queued ? &queue[written % QUEUE_SIZE] : NULL;
        pthread_mutex_unlock(&lock);
        write_line(report);
        pthread_mutex_lock(&lock);
        if (report != NULL)
            written++;
        else
            exit_pending = false;
        pthread_cond_broadcast(&changed);
    }
    return unused;
}

/* The last lines explain the exit, but a blocked log must not prevent it. */
static void drain(void) {
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec++;
    pthread_mutex_lock(&lock);
    while (has_work() && pthread_cond_timedwait(&changed, &lock, &deadline) == 0) {
    }
    pthread_mutex_unlock(&lock);
}

void report_start(void) {
#ifdef MEMCACHED_DEBUG
    const char *path = getenv("SDROB_ROLLBACK_LOG");
    if (path != NULL && (copy_fd = open(path, O_WRONLY | O_APPEND | O_CREAT, 0644)) < 0)
        fail_to_start("cannot open SDROB_ROLLBACK_LOG");
#endif
    pthread_t thread;
    if (pthread_create(&thread, NULL, write_lines, NULL) != 0 || atexit(drain) != 0)
        fail_to_start("cannot start the thread that logs rollbacks");
    thread_setname(thread, "mc-sdrob-log");
}

static bool within_rate(uint64_t now_ns) {
    if (now_ns >= second_start_ns + NS_PER_SECOND) {
        second_start_ns = now_ns;
        lines_this_second = 0;
    }
    return lines_this_second++ < options.log_rate;
}

void report_rollback(const struct report *report) {
    pthread_mutex_lock(&lock);
    if (within_rate(report->fault.detected_ns) && queued - written < QUEUE_SIZE) {
        struct report *slot = &queue[queued++ % QUEUE_SIZE];
        *slot = *report;
        clock_gettime(CLOCK_REALTIME, &slot->time);
        pthread_cond_broadcast(&changed);
    } else {
        dropped++;
    }
    pthread_mutex_unlock(&lock);
}

void report_exit(void) {
    pthread_mutex_lock(&lock);
    exit_pending = true;
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&lock);
}

uint64_t report_dropped(void) {
    pthread_mutex_lock(&lock);
    uint64_t count = dropped;
    pthread_mutex_unlock(&lock);
    return count;
}
