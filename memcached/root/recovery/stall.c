#include "root/recovery/stall.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define TEXT_SIZE 128

static bool read_task(long thread, const char *name, char text[TEXT_SIZE]) {
    snprintf(text, TEXT_SIZE, "/proc/self/task/%ld/%s", thread, name);
    int fd = open(text, O_RDONLY | O_CLOEXEC);
    ssize_t size = fd < 0 ? -1 : read(fd, text, TEXT_SIZE - 1);
    text[size > 0 ? size : 0] = '\0';
    if (fd >= 0)
        close(fd);
    return size > 0;
}

/* After -u, only root may read "syscall". Clients that pile up behind a freeze can use up the
 * descriptors, and that must not hide it. Under qemu-user, the numbers are another processor's. */
static bool waits_for_lock(pid_t thread) {
    char text[TEXT_SIZE];
    if (read_task(thread, "syscall", text)) {
        long call = strtol(text, NULL, 10);
        if (call == SYS_futex || call == SYS_nanosleep || call == SYS_clock_nanosleep)
            return true;
    }
    if (read_task(thread, "wchan", text))
        return strstr(text, "futex") != NULL || strstr(text, "nanosleep") != NULL;
    return errno == EMFILE;
}

static enum stall look_at_others(void) {
    enum stall stall = STALL_DEAD;
    DIR *tasks = opendir("/proc/self/task");
    if (tasks == NULL)
        return stall;
    for (const struct dirent *task; stall != STALL_EXCUSED && (task = readdir(tasks)) != NULL;) {
        char text[TEXT_SIZE];
        long thread = strtol(task->d_name, NULL, 10);
        const char *name_end = read_task(thread, "stat", text) ? strrchr(text, ')') : NULL;
        if (name_end == NULL || name_end[1] != ' ' || thread == gettid())
            continue;
        if (strspn(name_end + 2, "DTt") > 0)
            stall = STALL_EXCUSED;
        else if (name_end[2] == 'R')
            stall = STALL_BEHIND_WORK;
    }
    closedir(tasks);
    return stall;
}

static bool output_is_blocked(void) {
    struct pollfd outputs[] = {{STDOUT_FILENO, POLLOUT, 0}, {STDERR_FILENO, POLLOUT, 0}};
    return poll(outputs, 2, 0) < 2;
}

enum stall stall_of(pid_t thread) {
    return waits_for_lock(thread) && !output_is_blocked() ? look_at_others() : STALL_EXCUSED;
}
