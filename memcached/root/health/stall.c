#include "root/health/stall.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <ucontext.h>

#define TEXT_SIZE 128

/* Its default is to be ignored, so one that is still on its way does no harm to the next image. */
#define QUESTION SIGURG

/* The next instruction, and the registers of a system call's number and first three arguments. */
#ifdef __x86_64__
#define SYSTEM_CALL "\x0f\x05"
#define NEXT_CALL(cpu)                                                                             \
    {(cpu).gregs[REG_RIP], (cpu).gregs[REG_RAX], (cpu).gregs[REG_RDI], (cpu).gregs[REG_RSI],       \
     (cpu).gregs[REG_RDX]}
#else
#define SYSTEM_CALL "\x01\x00\x00\xd4"
#define NEXT_CALL(cpu) {(cpu).pc, (cpu).regs[8], (cpu).regs[0], (cpu).regs[1], (cpu).regs[2]}
#endif

#define LONGEST_CHAIN 8

static bool read_task(pid_t thread, const char *name, char text[TEXT_SIZE]) {
    snprintf(text, TEXT_SIZE, "/proc/self/task/%d/%s", thread, name);
    int fd = open(text, O_RDONLY | O_CLOEXEC);
    ssize_t size = fd < 0 ? -1 : read(fd, text, TEXT_SIZE - 1);
    text[size > 0 ? size : 0] = '\0';
    if (fd >= 0)
        close(fd);
    return size > 0;
}

bool stall_can_be_seen(void) {
    char text[TEXT_SIZE];
    return read_task(gettid(), "stat", text) &&
           (read_task(gettid(), "syscall", text) || read_task(gettid(), "wchan", text));
}

/* After -u, only root may read "syscall". Under qemu-user, the numbers are another processor's. */
static bool is_in(pid_t thread, long number, const char *name) {
    char text[TEXT_SIZE];
    return (read_task(thread, "syscall", text) && strtol(text, NULL, 10) == number) ||
           (read_task(thread, "wchan", text) && strstr(text, name) != NULL);
}

/* Only the thread itself can see which mutex it waits for. glibc waits for one with the value 2,
 * and notes its owner in it. The kernel leaves an interrupted wait about to be made again; at any
 * other instruction, the registers may hold anything. */
static void answer(int number, siginfo_t *info, void *frame) {
    (void)number;
    const struct {
        uintptr_t pc, number, word, operation, value;
    } call = NEXT_CALL(((ucontext_t *)frame)->uc_mcontext);
    const pthread_mutex_t *mutex = (const pthread_mutex_t *)call.word;
    bool is_mutex = info->si_code == SI_TKILL && call.number == SYS_futex &&
                    (int)call.operation == FUTEX_WAIT_PRIVATE && (int)call.value == 2 &&
                    memcmp((const void *)call.pc, SYSTEM_CALL, sizeof(SYSTEM_CALL) - 1) == 0;
    own_heartbeat.watch.waits_for = is_mutex ? mutex : NULL;
    own_heartbeat.watch.lock_owner = is_mutex ? mutex->__data.__owner : 0;
}

void stall_start(void) {
    struct sigaction action = {.sa_sigaction = answer, .sa_flags = SA_SIGINFO | SA_RESTART};
    sigaction(QUESTION, &action, NULL);
}

/* False if the thread does not get to answer. */
static bool ask(struct heartbeat *thread) {
    thread->watch.lock_owner = -1;
    pthread_kill(thread->thread, QUESTION);
    for (int tries = 0; thread->watch.lock_owner == -1 && tries < 100; tries++)
        usleep(100);
    return thread->watch.lock_owner != -1;
}

/* A background thread keeps its own lock for as long as a job takes, such as a dump whose reader
 * pauses. No job may keep an item's lock like that. */
static bool waits_for_a_job(struct heartbeat *thread) {
    for (int links = 0; links < LONGEST_CHAIN; links++) {
        const pthread_mutex_t *mutex = thread->watch.waits_for;
        pid_t owner = thread->watch.lock_owner;
        for (thread = heartbeats; thread != NULL && thread->id != owner;)
            thread = thread->next;
        if (thread == NULL || !thread->is_background ||
            (mutex >= item_lock_range.first && mutex <= item_lock_range.last))
            return false;
        if (!is_in(owner, SYS_futex, "futex") || !ask(thread))
            return true;
    }
    return false;
}

static char state_of(const struct heartbeat *thread) {
    char text[TEXT_SIZE];
    const char *name_end = read_task(thread->id, "stat", text) ? strrchr(text, ')') : NULL;
    return *(name_end != NULL ? name_end + 2 : "?");
}

bool stall_is_asleep(const struct heartbeat *thread) {
    return state_of(thread) != 'R';
}

static enum stall look_at_others(const struct heartbeat *waiter) {
    enum stall stall = STALL_DEAD;
    struct pollfd outputs[] = {{STDOUT_FILENO, POLLOUT, 0}, {STDERR_FILENO, POLLOUT, 0}};
    if (poll(outputs, 2, 0) < 2)
        return STALL_EXCUSED;
    for (const struct heartbeat *each = heartbeats; each != NULL; each = each->next) {
        char state = state_of(each);
        if (strchr("DTt?", state) != NULL)
            return STALL_EXCUSED;
        if (each != waiter && each->watch.is_busy)
            stall = STALL_FOR_A_LONG_EVENT;
        else if (each != waiter && each != &own_heartbeat && state == 'R' && stall == STALL_DEAD)
            stall = STALL_BEHIND_WORK;
    }
    return stall;
}

/* A worker has no reason to sleep, or to wait for a condition. A background thread is then idle. */
enum stall stall_of(struct heartbeat *thread) {
    if (is_in(thread->id, SYS_futex, "futex")) {
        bool has_answered = ask(thread);
        if ((thread->is_background && (!has_answered || thread->watch.waits_for == NULL)) ||
            (has_answered && waits_for_a_job(thread)))
            return STALL_EXCUSED;
    } else if (thread->is_background || !is_in(thread->id, SYS_clock_nanosleep, "nanosleep")) {
        return STALL_EXCUSED;
    }
    return look_at_others(thread);
}
