/* Times the malloc family in a domain, and prints CSV. Built with PLAIN, it times glibc's, in a
 * program that does not link the library. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#ifndef PLAIN
#include <sdrob.h>
#endif

enum {
    SMALL = 64,
    LIVE_BLOCKS = 1000,
    BATCHES = 200,
    LARGE = 4 << 20,
    LARGE_ROUNDS = 200,
};

static void *(*volatile allocate_by_pointer)(size_t) = malloc;
static void (*volatile free_by_pointer)(void *) = free;

/* Each returns how many operations it made. */

static long one_at_a_time(void *unused) {
    (void)unused;
    for (int i = 0; i < BATCHES * LIVE_BLOCKS; i++) {
        void *volatile block = malloc(SMALL);
        free(block);
    }
    return BATCHES * LIVE_BLOCKS;
}

static long in_batches(void *unused) {
    (void)unused;
    void *volatile blocks[LIVE_BLOCKS];
    for (int batch = 0; batch < BATCHES; batch++) {
        for (int i = 0; i < LIVE_BLOCKS; i++)
            blocks[i] = malloc(SMALL);
        for (int i = 0; i < LIVE_BLOCKS; i++)
            free(blocks[i]);
    }
    return BATCHES * LIVE_BLOCKS;
}

static long through_pointers(void *unused) {
    (void)unused;
    void *blocks[LIVE_BLOCKS];
    for (int batch = 0; batch < BATCHES; batch++) {
        for (int i = 0; i < LIVE_BLOCKS; i++)
            blocks[i] = allocate_by_pointer(SMALL);
        for (int i = 0; i < LIVE_BLOCKS; i++)
            free_by_pointer(blocks[i]);
    }
    return BATCHES * LIVE_BLOCKS;
}

static long fill_large(void *unused) {
    (void)unused;
    for (int i = 0; i < LARGE_ROUNDS; i++)
        free_by_pointer(memset(allocate_by_pointer(LARGE), 1, LARGE));
    return LARGE_ROUNDS;
}

static long run(long (*operation)(void *)) {
#ifdef PLAIN
    return operation(NULL);
#else
    long count = 0;
    sdrob_create(1, SDROB_EXECUTION_DOMAIN);
    if (sdrob_run(1, operation, NULL, &count) != SDROB_OK) {
        fputs("heap benchmark: the domain did not run\n", stderr);
        exit(1);
    }
    return count;
#endif
}

static double cpu_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static void report(const char *name, long (*operation)(void *)) {
    run(operation);
    double start = cpu_ns();
    long count = run(operation);
    printf("%s,%.2f\n", name, (cpu_ns() - start) / (double)count);
}

int main(void) {
    puts("operation,ns");
    report("small_single", one_at_a_time);
    report("small_batch", in_batches);
    report("small_pointer", through_pointers);
    report("large", fill_large);
}
