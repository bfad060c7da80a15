#include "root/recovery/threads.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/mman.h>

#include "root/base/fail.h"
#include "root/recovery/fence.h"

#undef pthread_create

#define GUARD_SIZE ((size_t)64 * 1024)
#define SIGNAL_STACK_SIZE ((size_t)64 * 1024)

__thread struct pulse own_pulse;
static struct pulse *_Atomic *pulses; /* NULL if recovery is off */
static int pulse_count;

struct start {
    void *(*body)(void *);
    void *argument;
};

/* Its lowest bytes hold a struct start until the thread runs. */
static struct start *make_signal_stack(void) {
    char *mapping =
        mmap(NULL, GUARD_SIZE + SIGNAL_STACK_SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED ||
        mprotect(mapping + GUARD_SIZE, SIGNAL_STACK_SIZE, PROT_READ | PROT_WRITE) != 0)
        return NULL;
    return (struct start *)(mapping + GUARD_SIZE);
}

static void use_signal_stack(void *stack) {
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = SIGNAL_STACK_SIZE}, NULL);
}

static void free_signal_stack(void *stack) {
    munmap((char *)stack - GUARD_SIZE, GUARD_SIZE + SIGNAL_STACK_SIZE);
}

/* On a worker, the library later puts a stack of its own in this one's place. */
static void *run(void *stack) {
    struct start start = *(struct start *)stack;
    use_signal_stack(stack);
    void *result = fence_off_stack(start.body, start.argument);
    sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
    free_signal_stack(stack);
    return result;
}

int recovery_thread_create(pthread_t *thread, const pthread_attr_t *attributes,
                           void *(*body)(void *), void *argument) {
    if (pulses == NULL)
        return pthread_create(thread, attributes, body, argument);
    struct start *stack = make_signal_stack();
    if (stack == NULL)
        return EAGAIN;
    *stack = (struct start){body, argument};
    int error = pthread_create(thread, attributes, run, stack);
    if (error != 0)
        free_signal_stack(stack);
    return error;
}

static void add(int index, LIBEVENT_THREAD *worker) {
    own_pulse.thread = pthread_self();
    own_pulse.id = gettid();
    own_pulse.worker = worker;
    pulses[index] = &own_pulse;
}

void threads_start(void) {
    void *stack = make_signal_stack();
    pulses = (struct pulse * _Atomic *)calloc((size_t)settings.num_threads + 1, sizeof(*pulses));
    if (stack == NULL || pulses == NULL)
        fail_to_start("no memory for a signal stack");
    pulse_count = settings.num_threads + 1;
    use_signal_stack(stack);
    add(0, NULL);
}

void threads_add_worker(LIBEVENT_THREAD *worker) {
    if (pulses != NULL)
        add(1 + worker->thread_baseid, worker);
}

struct pulse *threads_pulse(int index) {
    return index < pulse_count ? pulses[index] : NULL;
}

/* Upstream's handler finds no finished reads to return, and does nothing. */
void threads_poke(const struct pulse *pulse) {
    if (pulse->worker != NULL)
        eventfd_write(pulse->worker->ion.notify_event_fd, 1);
}
