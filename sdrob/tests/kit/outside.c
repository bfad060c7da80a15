/* A user's program, built with nothing but `pkg-config --cflags --libs sdrob`. Four threads at once
 * commit each kind of fault in a domain; all must roll back and leave root's memory as it was. */
#include <pthread.h>
#include <sdrob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    THREADS = 4,
    ROUNDS = 25,
    SIZE = 64
};

static const char original[SIZE] = "root's own";
static char root_static[SIZE] = "root's own";
static char *root_heap;
static pthread_barrier_t barrier;

/* Volatile, so that the compiler cannot see the faults coming. */
static volatile size_t some_bytes = SIZE / 2;
static volatile long zero;

static long store(void *target) {
    *(volatile char *)target = 'X';
    return 0;
}

static long store_by_name(void *unused) {
    (void)unused;
    root_static[1] = 'X';
    return 0;
}

static long store_by_snprintf(void *target) {
    return snprintf(target, SIZE, "%zu", some_bytes);
}

static long store_by_memcpy(void *target) {
    static const char noise[SIZE] = "XXXXXXXXXXXXXXXX";
    memcpy(target, noise, some_bytes);
    return 0;
}

static long load(void *address) {
    return *(volatile long *)address;
}

static long divide(void *unused) {
    (void)unused;
#ifdef __aarch64__ /* where the instruction gives zero */
#define DIVISION_CAUSE SDROB_CAUSE_ILL
    __builtin_trap();
#else
#define DIVISION_CAUSE SDROB_CAUSE_FPE
    return (long)some_bytes / zero;
#endif
}

static long recurse(void *above) {
    volatile char frame[256] = {0};
    return zero == 0 ? recurse((void *)frame) + frame[0] : above != NULL;
}

static long smash(void *unused) {
    char small[8] = {0};
    char *volatile hidden = small;
    (void)unused;
    for (size_t i = 0; i < some_bytes / 2; i++)
        ((volatile char *)hidden)[i] = 'X';
    return small[0];
}

static long behave(void *text) {
    char *copy = malloc(SIZE);
    long length = copy != NULL ? snprintf(copy, SIZE, "%s!", (char *)text) : -1;
    free(copy);
    return length;
}

struct fault {
    const char *name;
    long (*function)(void *);
    void *argument;
    enum sdrob_cause cause;
};

static void commit(const struct fault *fault) {
    long length = 0;
    int outcome = sdrob_call(1, fault->function, fault->argument, 0, NULL);
    enum sdrob_cause cause = sdrob_last_fault()->cause;
    if (outcome != 1 || cause != fault->cause) {
        printf("%s: result %d, cause %s\n", fault->name, outcome, sdrob_cause_name(cause));
        exit(1);
    }
    if (memcmp(root_static, original, SIZE) != 0 || memcmp(root_heap, original, SIZE) != 0) {
        printf("%s: root's memory changed\n", fault->name);
        exit(1);
    }
    if (sdrob_call(1, behave, root_heap, 0, &length) != SDROB_OK || length != 11) {
        printf("%s: the next call failed\n", fault->name);
        exit(1);
    }
}

static void *commit_all(void *rollbacks) {
    const struct fault faults[] = {
        {"static", store, root_static, SDROB_CAUSE_STORE},
        {"static by name", store_by_name, NULL, SDROB_CAUSE_STORE},
        {"static by snprintf", store_by_snprintf, root_static, SDROB_CAUSE_STORE},
        {"static by memcpy", store_by_memcpy, root_static, SDROB_CAUSE_STORE},
        {"heap", store, root_heap, SDROB_CAUSE_STORE},
        {"heap by snprintf", store_by_snprintf, root_heap, SDROB_CAUSE_STORE},
        {"heap by memcpy", store_by_memcpy, root_heap, SDROB_CAUSE_STORE},
        {"null read", load, NULL, SDROB_CAUSE_SEGV},
        {"division by zero", divide, NULL, DIVISION_CAUSE},
        {"stack overflow", recurse, NULL, SDROB_CAUSE_STACK_OVERFLOW},
        {"smashed stack", smash, NULL, SDROB_CAUSE_CANARY},
    };
    for (int round = 0; round < ROUNDS; round++) {
        pthread_barrier_wait(&barrier);
        for (size_t i = 0; i < sizeof faults / sizeof *faults; i++, ++*(int *)rollbacks)
            commit(&faults[i]);
    }
    return NULL;
}

int main(void) {
    pthread_t threads[THREADS];
    int rollbacks[THREADS] = {0};
    int total = 0;
    root_heap = malloc(SIZE);
    if (root_heap == NULL || sdrob_start() != SDROB_OK) {
        puts(sdrob_error_detail());
        return 1;
    }
    memcpy(root_heap, original, SIZE);
    pthread_barrier_init(&barrier, NULL, THREADS);
    for (int i = 0; i < THREADS; i++)
        if (pthread_create(&threads[i], NULL, commit_all, &rollbacks[i]) != 0)
            return 1;
    for (int i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
        total += rollbacks[i];
    }
    printf("%s: %d rollbacks\n",
           sdrob_backend_name((enum sdrob_backend)sdrob_get(SDROB_SET_BACKEND)), total);
    return 0;
}
