#include "root/base/fail.h"

#include <errno.h>
#include <fcntl.h>
#include <sdrob.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sysexits.h>

#include "memcached.h"

#define CAUSE_SIZE 1024

/* A daemon's pipe to the command that started it. */
static int from_daemon = -1;
static int to_parent = -1;

static int complaints = STDERR_FILENO;

void fail_to_start(const char *format, ...) {
    /* All workers may fail at once. The first speaks, and the others wait here for the exit. */
    static pthread_mutex_t first = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&first);
    char cause[CAUSE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof(cause), format, arguments);
    va_end(arguments);
    if (to_parent < 0 || write(to_parent, cause, strlen(cause)) < 0)
        dprintf(complaints, "sdrob: %s\n", cause);
    exit(EX_OSERR);
}

void must(int sdrob_result) {
    if (sdrob_result == SDROB_OK)
        return;
    const char *detail = sdrob_error_detail();
    fail_to_start("%s", *detail != '\0' ? detail : sdrob_strerror(sdrob_result));
}

void fail_through(int fd) {
    complaints = fd;
}

void fail_through_parent(void) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        fail_to_start("cannot make a pipe for -d: %s", strerror(errno));
    from_daemon = ends[0];
    to_parent = ends[1];
}

void fail_release_parent(void) {
    if (to_parent < 0)
        return;
    close(from_daemon);
    close(to_parent);
    to_parent = -1;
}

int isolation_await_daemon(void) {
    char cause[CAUSE_SIZE] = "";
    close(to_parent);
    to_parent = -1;
    if (read(from_daemon, cause, sizeof(cause) - 1) > 0)
        fail_to_start("%s", cause);
    return EXIT_SUCCESS;
}
