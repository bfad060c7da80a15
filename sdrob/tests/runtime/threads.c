/* Many domains, more threads than keys, shared domains and domain threads. */
#include "harness.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>

#define WORKERS 64

static void run_threads(long count, void *(*body)(void *)) {
    pthread_t threads[WORKERS];
    for (long i = 0; i < count; i++)
        OK(pthread_create(&threads[i], NULL, body, (void *)i));
    for (long i = 0; i < count; i++)
        OK(pthread_join(threads[i], NULL));
}

static long increment(void *counter) {
    return ++*(long *)counter;
}

TEST(many_live_domains, .default_only = true) {
    static long *counters[32000];
    int count = on_pku() ? 300 : 32000;
    for (int i = 0; i < count; i++) {
        OK(sdrob_create(i + 1, EXECUTION));
        counters[i] = sdrob_malloc(i + 1, sizeof(long));
        *counters[i] = i;
        EQUAL(RUN(i + 1, increment, counters[i]), i + 1);
    }
    CHECK(mapping_count() < 50000);
    for (int i = 0; i < count; i += 2)
        EQUAL(sdrob_run(i + 1, increment, counters[i + 1], NULL), i + 1);
    for (int i = 1; i < count; i += 2)
        EQUAL(RUN(i + 1, increment, counters[i]), i + 2);
}

static pthread_barrier_t all;
static long *counters[WORKERS];
static char *item;

static long yield(long a, long b, long c, long d, long e) {
    return sched_yield() + a + b + c + d + e;
}

static long serve_request(void *counter) {
    call_first_gate(NULL);
    return increment(counter) + read_byte(item);
}

static void *work(void *index) {
    static const sdrob_gate_fn gates[] = {yield};
    long self = (long)index;
    OK(sdrob_create(1, EXECUTION));
    OK(sdrob_set_gates(1, gates, 1));
    OK(sdrob_dprotect(1, 2, SDROB_READ_ENABLE));
    counters[self] = sdrob_calloc(1, 1, sizeof(long));
    pthread_barrier_wait(&all);
    for (long turn = 1; turn <= 20; turn++) {
        EQUAL(RUN(1, serve_request, counters[self]), turn);
        if (turn == 1)
            pthread_barrier_wait(&all); /* so that an intruder is the first to notice its success */
        int intruder = sdrob_call(3, increment, counters[(self + turn) % WORKERS], 0, NULL);
        EQUAL(intruder, 3);
    }
    pthread_barrier_wait(&all);
    EQUAL(*counters[self], 20);
    return NULL;
}

TEST(more_threads_than_keys_stay_apart, .defence = "isolation", .escape = "intruder is 0") {
    OK(sdrob_create(2, SDROB_DATA_DOMAIN));
    item = sdrob_calloc(2, 1, MIB);
    pthread_barrier_init(&all, NULL, WORKERS);
    run_threads(WORKERS, work);
}

static void *touch_item_later(void *unused) {
    pthread_barrier_wait(&all);
    write_byte(item);
    EQUAL(sdrob_call(1, write_byte, item, 0, NULL), 1);
    return unused;
}

TEST(a_thread_older_than_the_library_is_root, .default_only = true) {
    pthread_t thread;
    pthread_barrier_init(&all, NULL, 2);
    OK(pthread_create(&thread, NULL, touch_item_later, NULL));
    OK(sdrob_create(2, SDROB_DATA_DOMAIN));
    item = sdrob_malloc(2, 1);
    pthread_barrier_wait(&all);
    OK(pthread_join(thread, NULL));
    EQUAL(*item, 'w');
}

static atomic_long *arrivals;

static long arrive_and_loop(void *role) {
    ++*arrivals;
    while (role != NULL || *arrivals < 3)
        if (role == (void *)2)
            call_first_gate(NULL);
    return divide_by_zero(NULL);
}

static void *share(void *role) {
    static const sdrob_gate_fn gates[] = {yield};
    OK(sdrob_create(1, EXECUTION | SDROB_SHARED));
    OK(sdrob_set_gates(1, gates, 1));
    EQUAL(sdrob_run(1, arrive_and_loop, role, NULL), 1);
    EQUAL(sdrob_last_fault()->cause, role == NULL ? DIVISION_CAUSE : SDROB_CAUSE_PEER);
    RUN(1, spin, NULL);
    return NULL;
}

TEST(a_fault_in_a_shared_domain_reaches_every_thread) {
    OK(sdrob_create(1, EXECUTION | SDROB_SHARED));
    EQUAL(sdrob_create(1, EXECUTION | SDROB_SHARED), SDROB_ERR_EXISTS);
    for (int round = 0; round < 5; round++) {
        arrivals = sdrob_calloc(1, 1, sizeof *arrivals);
        run_threads(3, share);
        EQUAL(*arrivals, 0);
        ROLLS_BACK(1, return_argument, NULL, SDROB_CAUSE_PEER);
    }
    OK(sdrob_destroy(1, SDROB_NO_HEAP_MERGE));
    OK(sdrob_create(1, EXECUTION));
}

static long allocate_and_count(void *counter) {
    void *volatile block = malloc(100);
    free(block);
    return ++*(atomic_long *)counter;
}

static void *use_shared_vault(void *unused) {
    OK(sdrob_create(1, VAULT | SDROB_SHARED));
    for (int i = 0; i < 250; i++)
        RUN(1, allocate_and_count, arrivals);
    return unused;
}

static long new_counter(void *unused) {
    (void)unused;
    return (long)calloc(1, sizeof(atomic_long));
}

TEST(threads_share_a_vault) {
    OK(sdrob_create(1, VAULT | SDROB_SHARED));
    arrivals = (atomic_long *)RUN(1, new_counter, NULL);
    run_threads(4, use_shared_vault);
    EQUAL(RUN(1, allocate_and_count, arrivals), 1001);
    CHECK(!is_readable(arrivals));
    ROLLS_BACK(1, read_byte, NULL, SDROB_CAUSE_SEGV);
    EQUAL(RUN(1, allocate_and_count, (void *)RUN(1, new_counter, NULL)), 1);
}

static long fail_three_times(void *starts) {
    return increment(starts) <= 3 ? read_byte(NULL) : 42;
}

static int give_rights(int udi, void *starts) {
    EQUAL(sdrob_last_fault()->cause, *(long *)starts ? SDROB_CAUSE_SEGV : SDROB_CAUSE_NONE);
    return sdrob_dprotect(udi, 2, READ_WRITE);
}

static int give_up_after_a_fault(int udi, void *unused) {
    (void)unused;
    return sdrob_last_fault()->cause == SDROB_CAUSE_NONE ? SDROB_OK : udi;
}

TEST(a_domain_thread_restarts) {
    struct sdrob_thread *thread;
    long value = 0;
    OK(sdrob_create(2, SDROB_DATA_DOMAIN));
    long *starts = sdrob_calloc(2, 1, sizeof *starts);
    OK(sdrob_thread_create(&thread, 1, EXECUTION, fail_three_times, give_rights, starts));
    OK(sdrob_thread_join(thread, &value));
    EQUAL(value, 42);
    EQUAL(*starts, 4);
    OK(sdrob_thread_create(&thread, 7, EXECUTION, read_byte, give_up_after_a_fault, NULL));
    EQUAL(sdrob_thread_join(thread, NULL), 7);
    EQUAL(sdrob_thread_create(&thread, 2, EXECUTION, spin, NULL, NULL), SDROB_ERR_EXISTS);
}
