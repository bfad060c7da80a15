/* Upstream's tests start each server under `timedrun`, and ignore how it ends. Linked into that
 * program, this notes a crash in the file that the runner of the suite reads. */
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

pid_t __real_waitpid(pid_t pid, int *status, int options);

static bool is_crash(int signal_number) {
    return signal_number == SIGSEGV || signal_number == SIGBUS || signal_number == SIGFPE ||
           signal_number == SIGILL || signal_number == SIGABRT || signal_number == SIGTRAP ||
           signal_number == SIGSYS;
}

pid_t __wrap_waitpid(pid_t pid, int *status, int options) {
    pid_t ended = __real_waitpid(pid, status, options);
    const char *path = getenv("SDROB_ROLLBACK_LOG");
    if (ended <= 0 || path == NULL || !WIFSIGNALED(*status) || !is_crash(WTERMSIG(*status)))
        return ended;
    FILE *log = fopen(path, "a");
    if (log == NULL)
        abort();
    fprintf(log, "the server died: %s\n", strsignal(WTERMSIG(*status)));
    fclose(log);
    return ended;
}
