#include "root/base/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sysexits.h>
#include <unistd.h>

#include "root/base/fail.h"

#define PREFIX "SDROB_HANDOVER_"
#define DESCRIPTOR PREFIX "FD_"
#define ARRIVAL PREFIX "ARRIVAL"
#define NAME_SIZE 64

static enum arrival arrival;
static char arrival_variable[sizeof(ARRIVAL "=??")];
static char **arguments;
static char **_Atomic environment;
static char **variables; /* ours, apart from `environ`, which other threads may be reading */
static size_t variable_count;

static size_t count_of(char *const *list) {
    size_t count = 0;
    while (list[count] != NULL)
        count++;
    return count;
}

static bool starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* A read-only copy of both lists as one, after `first` unless that is NULL. */
static char **freeze(char *first, char *const *list, char *const *more, size_t more_count) {
    size_t count = count_of(list);
    size_t total = count + more_count;
    size_t size = (total + 2) * sizeof(char *);
    for (size_t i = 0; i < total; i++)
        size += strlen(i < count ? list[i] : more[i - count]) + 1;
    char **copy =
        (char **)mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (copy == MAP_FAILED)
        fail_to_start("no memory for the arguments and the environment");
    char **next = copy;
    char *text = (char *)(copy + total + 2);
    if (first != NULL)
        *next++ = first;
    for (size_t i = 0; i < total; i++) {
        *next++ = text;
        text = stpcpy(text, i < count ? list[i] : more[i - count]) + 1;
    }
    mprotect((void *)copy, size, PROT_READ);
    return copy;
}

static char **find(const char *prefix, const char *name) {
    char start[NAME_SIZE];
    snprintf(start, sizeof(start), "%s%s=", prefix, name);
    for (size_t i = 0; i < variable_count; i++) {
        if (starts_with(variables[i], start))
            return &variables[i];
    }
    return NULL;
}

static const char *value_of(const char *prefix, const char *name) {
    char **variable = find(prefix, name);
    return variable != NULL ? strchr(*variable, '=') + 1 : NULL;
}

static long number_of(const char *prefix, const char *name) {
    const char *value = value_of(prefix, name);
    return value != NULL ? strtol(value, NULL, 10) : -1;
}

static void add(char *variable) {
    variables = (char **)reallocarray((void *)variables, variable_count + 1, sizeof(char *));
    if (variables == NULL || variable == NULL)
        fail_to_start("no memory for the environment");
    variables[variable_count++] = variable;
}

static void drop(const char *prefix, const char *name) {
    char **variable = find(prefix, name);
    if (variable != NULL)
        *variable = variables[--variable_count];
}

/* The old copy stays, because a thread that faults now may be using it. */
static void publish(void) {
    environment = freeze(arrival_variable, environ, variables, variable_count);
}

static void set_number(const char *prefix, const char *name, long number) {
    char variable[2 * NAME_SIZE];
    snprintf(variable, sizeof(variable), "%s%s=%ld", prefix, name, number);
    drop(prefix, name);
    add(strdup(variable));
    publish();
}

/* Links stay unresolved: an upgrade may point one elsewhere. */
static void note_path(void) {
    const char *path = (const char *)getauxval(AT_EXECFN);
    char *folder = path[0] == '/' ? NULL : get_current_dir_name();
    char *variable = NULL;
    if (asprintf(&variable, PREFIX "PATH=%s%s%s", folder ? folder : "", folder ? "/" : "", path) <
        0)
        variable = NULL;
    add(variable);
    free(folder);
}

/* No socket or file may take the number of a closed one: the log or -d would overwrite it. */
static void open_standard_streams(void) {
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", O_RDWR);
    }
}

void launch_begin(int argc, char **argv) {
    open_standard_streams();
    arguments = freeze(NULL, argv + argc, argv, argc);
    char **others = environ;
    for (char **variable = environ; *variable != NULL; variable++) {
        if (starts_with(*variable, PREFIX))
            add(*variable);
        else
            *others++ = *variable;
    }
    *others = NULL;

    const char *letter = value_of(ARRIVAL, "");
    if (letter != NULL && (*letter == ARRIVAL_PROBE || number_of(PREFIX, "PID") == getpid()))
        arrival = (enum arrival) * letter;
    drop(ARRIVAL, "");
    if (arrival == ARRIVAL_FIRST) {
        variable_count = 0;
        note_path();
    } else if (arrival != ARRIVAL_PROBE) {
        /* execve has named us after a link in /proc, and undone what setuid did against ptrace. */
        prctl(PR_SET_NAME, basename(launch_path()));
        prctl(PR_SET_DUMPABLE, (long)(number_of(PREFIX, "DUMPABLE") == 1));
        publish();
        if (letter != NULL && letter[1] > 'A')
            kill(getpid(), letter[1] - 'A'); /* blocked until its handler is ready */
    }
}

enum arrival launch_arrival(void) {
    return arrival;
}

long launch_earlier_format(void) {
    return number_of(PREFIX, "FORMAT");
}

void launch_prepare(long format) {
    set_number(PREFIX, "FORMAT", format);
    set_number(PREFIX, "DUMPABLE", prctl(PR_GET_DUMPABLE));
    set_number(PREFIX, "PID", getpid());
}

const char *launch_path(void) {
    return value_of(PREFIX, "PATH");
}

void launch_bequeath(const char *name, int fd) {
    fcntl(fd, F_SETFD, 0);
    set_number(DESCRIPTOR, name, fd);
}

int launch_inherited(const char *name) {
    return (int)number_of(DESCRIPTOR, name);
}

int launch_open_once(const char *name, int (*open_anew)(void)) {
    int fd = launch_inherited(name);
    if (fd < 0 && (fd = open_anew()) >= 0)
        launch_bequeath(name, fd);
    return fd;
}

bool launch_is_bequeathed(int fd) {
    for (size_t i = 0; i < variable_count; i++) {
        if (starts_with(variables[i], DESCRIPTOR) &&
            strtol(strchr(variables[i], '=') + 1, NULL, 10) == fd)
            return true;
    }
    return false;
}

void launch_forget(const char *name) {
    int fd = launch_inherited(name);
    if (fd < 0)
        return;
    drop(DESCRIPTOR, name);
    publish();
    close(fd);
}

void launch(int program, enum arrival next, int pending) {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, NULL);
    strcpy(arrival_variable, ARRIVAL "=??"); /* NOLINT: a literal of the array's size */
    arrival_variable[sizeof(ARRIVAL)] = (char)next;
    arrival_variable[sizeof(ARRIVAL) + 1] = (char)('A' + pending);
    if (program < 0)
        execve("/proc/self/exe", arguments, environment);
    else
        fexecve(program, arguments, environment);
}

/* Unlike fork, this runs no handler and takes no lock. */
pid_t launch_fork(void) {
    return (pid_t)syscall(SYS_clone, (long)SIGCHLD, 0L, 0L, 0L, 0L);
}

void launch_close_from(int first) {
    if (syscall(SYS_close_range, (long)first, (long)INT_MAX, 0L) == 0)
        return;
    for (long fd = first, end = sysconf(_SC_OPEN_MAX); fd < end; fd++) /* before Linux 5.9 */
        close((int)fd);
}

pid_t launch_probe(int program, int output) {
    size_t count = count_of(arguments);
    char **words = (char **)calloc(count + 2, sizeof(char *));
    if (words == NULL)
        return -1;
    memcpy((void *)words, (void *)arguments, count * sizeof(char *));
    words[count] = "-V";
    pid_t child = launch_fork();
    if (child == 0) {
        dup2(output, STDOUT_FILENO);
        dup2(output, STDERR_FILENO);
        dup2(program, STDERR_FILENO + 1);
        launch_close_from(STDERR_FILENO + 2);
        arguments = words;
        launch(STDERR_FILENO + 1, ARRIVAL_PROBE, 0);
        const char *error = strerrordesc_np(errno);
        _exit(write(STDERR_FILENO, error, strlen(error)) < 0 ? EX_IOERR : EX_OSERR);
    }
    free((void *)words);
    return child;
}
