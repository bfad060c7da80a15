#include "root/recovery/upgrade.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#include "root/base/clock.h"
#include "root/base/options.h"
#include "root/base/thread.h"
#include "root/recovery/connections.h"
#include "root/recovery/digest.h"
#include "root/recovery/handover.h"
#include "root/recovery/journal.h"
#include "root/recovery/threads.h"
#include "root/report/log.h"

#define CONSENT "sdrob: can take over\n"
#define PROBE_NS (10 * NS_PER_SECOND)

/* Other clients wait meanwhile, so one that stalls in the middle of a request is closed. */
#define DRAIN_NS (3 * NS_PER_SECOND)

#define REASON_SIZE 256

static sem_t asked, allowed;
static _Atomic bool new_binary;

/* The server itself asks only for a new address layout, and must not pick up another binary. */
static void on_signal(int number, siginfo_t *info, void *frame) {
    (void)number, (void)frame;
    if (info->si_pid != getpid())
        new_binary = true;
    sem_post(&asked);
}

void upgrade_listen(void) {
    struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_RESTART};
    sem_init(&asked, 0, 0);
    sem_init(&allowed, 0, 0);
    sigaction(SIGUSR2, &action, NULL);
}

void upgrade_answer_probe(void) {
    if (launch_earlier_format() == HANDOVER_FORMAT)
        fputs(CONSENT, stdout);
    else
        printf("it reads hand-over format %d, not %ld\n", HANDOVER_FORMAT, launch_earlier_format());
    exit(EXIT_SUCCESS);
}

/* False if the child had not finished in time. Only the start of the output is kept. */
static bool read_answer(int fd, char answer[REASON_SIZE]) {
    size_t size = 0;
    for (uint64_t deadline = monotonic_ns() + PROBE_NS; monotonic_ns() < deadline;) {
        if (poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, 100) <= 0)
            continue;
        ssize_t count = read(fd, answer + size, REASON_SIZE - 1 - size);
        if (count <= 0)
            return true;
        size += (size_t)count;
    }
    return false;
}

/* The new binary parses our arguments in a child. Gives NULL if it agrees to take over. */
static const char *probe(int program, char answer[REASON_SIZE]) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return strerror(errno);
    pid_t child = launch_probe(program, ends[1]);
    const char *error = child < 0 ? strerror(errno) : NULL;
    close(ends[1]);
    if (child > 0) {
        error = read_answer(ends[0], answer) ? NULL : "it did not answer within 10 seconds";
        kill(child, SIGKILL);
        waitpid(child, NULL, 0);
    }
    close(ends[0]);
    if (error != NULL || strstr(answer, CONSENT) != NULL)
        return error;
    answer[strcspn(answer, "\n")] = '\0';
    if (strncmp(answer, PACKAGE " ", strlen(PACKAGE " ")) == 0)
        return "it is a Memcached that cannot take over";
    return answer[0] != '\0' ? answer : "it ended without an answer";
}

static bool is_drained(void) {
    bool drained = !threads_pulse(0)->in_event;
    const struct pulse *pulse;
    for (int i = 1; (pulse = threads_pulse(i)) != NULL; i++) {
        if (!pulse->drained) {
            threads_poke(pulse);
            drained = false;
        }
    }
    return drained;
}

static void hand_over(int program) {
    log_drain();
    struct ending ending = {.since_ns = monotonic_ns(), .cause = ENDING_UPGRADE, .sent = true};
    connections_drain();
    do
        nanosleep(&(struct timespec){.tv_nsec = 200000}, NULL);
    while (!is_drained() && monotonic_ns() - ending.since_ns < DRAIN_NS);
    if (!ending_claim())
        return; /* a fault or a stop has come first */
    ending_await_others();
    ending_leave_tallies();
    handover_write_note(NOTE_ENDING, &ending, sizeof(ending));
    ending_launch(program, ARRIVAL_UPGRADE);
    ending_launch(-1, ARRIVAL_REVERT);
    abort();
}

static void refuse(const char *path, const char *why) {
    char reason[2 * REASON_SIZE];
    snprintf(reason, sizeof(reason), "%.200s: %.300s", path, why);
    journal_record(&(struct ending){.cause = ENDING_UPGRADE, .sent = true},
                   &(struct outcome){.refused = reason});
}

/* The binary is opened once, so the one that runs is the one that was probed. */
static void upgrade(const char *path) {
    char answer[REASON_SIZE] = "";
    int program = open(path, O_PATH);
    const char *objection = program < 0 ? strerror(errno) : probe(program, answer);
    int own = objection == NULL ? open("/proc/self/exe", O_PATH) : -1;
    if (own >= 0) {
        launch_bequeath("PREVIOUS", own);
        hand_over(program);
        return;
    }
    refuse(path, objection != NULL ? objection : strerror(errno));
    if (program >= 0)
        close(program);
}

static void *await_requests(void *unused) {
    while (sem_wait(&allowed) != 0) {
    }
    while (ending_thread == 0) {
        if (sem_wait(&asked) != 0)
            continue;
        if (options.recover == RECOVER_OFF)
            refuse(launch_path(), "recovery is off");
        else
            upgrade(atomic_exchange(&new_binary, false) ? launch_path() : "/proc/self/exe");
    }
    return unused;
}

void upgrade_start(void) {
    start_thread("mc-sdrob-upgr", await_requests);
}

void upgrade_allow(void) {
    sem_post(&allowed);
}
