/* Serves a file with one library: driver check|time FILE COUNT
 *
 * check: COUNT times, rolls a fault back and compares the next request's output with root's.
 * time:  serves for COUNT milliseconds of CPU, and prints the nanoseconds of one request and the
 *        output's digest. Built with PLAIN, it does so without the SDRoB library. */
#include "request.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#ifdef PLAIN
static void set_up(void) {}

static long run(struct request *request) {
    return serve(request);
}
#else
#include <sdrob.h>

/* These two functions are all the glue that any of the libraries needs. */
static void set_up(void) {
    int result = sdrob_create(1, SDROB_EXECUTION_DOMAIN);
    if (result == SDROB_OK && library_with_globals())
        result = sdrob_place_library(1, library_with_globals());
    if (result != SDROB_OK)
        errx(1, "no domain: %s", sdrob_strerror(result));
}

static long run(struct request *request) {
    long output = 0;
    sdrob_run(1, serve, request, &output);
    return output;
}

static void fail(const char *what, long round) {
    const struct sdrob_fault *fault = sdrob_last_fault();
    errx(1, "round %ld: %s; the last rollback: %s at %p, pc %p, %s", round, what,
         sdrob_cause_name(fault->cause), fault->address, fault->pc, fault->reason ?: "no reason");
}

/* In another process, so that the domain finds the library unused. */
static long output_in_root(struct request *request) {
    long *output =
        mmap(NULL, sizeof *output, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (output == MAP_FAILED)
        err(1, "mmap");
    if (fork() == 0) {
        *output = serve(request);
        _exit(0);
    }
    wait(NULL);
    return *output;
}

struct footprint {
    long mapped_pages, resident_pages;
};

static struct footprint footprint(void) {
    char line[256], *rest;
    FILE *file = fopen("/proc/self/statm", "r");
    if (!file || !fgets(line, sizeof line, file))
        err(1, "/proc/self/statm");
    fclose(file);
    long mapped = strtol(line, &rest, 10);
    return (struct footprint){mapped, strtol(rest, NULL, 10)};
}

static void check(struct request *request, long rounds) {
    static unsigned char stray[STRAY_SIZE];
    static const unsigned char zeros[STRAY_SIZE];
    struct request faulty = {request->input, request->size, stray};
    long expected = output_in_root(request);
    if (expected == 0)
        errx(1, "the library fails in root");
    set_up();
    struct footprint early = footprint();
    for (long round = 0; round < rounds; round++) {
        if (run(request) != expected)
            fail("the output is not root's", round);
        const unsigned char *hit = run(&faulty) == 0 ? sdrob_last_fault()->address : NULL;
        if (hit < stray || hit >= stray + STRAY_SIZE || memcmp(stray, zeros, STRAY_SIZE) != 0)
            fail("the stray write was not rolled back", round);
        if (round == rounds / 10)
            early = footprint();
    }
    if (run(request) != expected)
        fail("the output is not root's", rounds);
    struct footprint late = footprint();
    printf("{\"rollbacks\": %ld, \"more_mapped_pages\": %ld, \"more_resident_pages\": %ld}\n",
           rounds, late.mapped_pages - early.mapped_pages,
           late.resident_pages - early.resident_pages);
}
#endif

/* libxml2 seeds its hash tables from the clock, so the most memory that a request needs would vary
 * from second to second, and pass for growth. */
time_t time(time_t *now) {
    enum {
        ANY_DAY = 1000000000
    };
    return now ? *now = ANY_DAY : ANY_DAY;
}

static double cpu_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static void measure(struct request *request, long milliseconds) {
    set_up();
    long output = run(request), count = 0;
    double start = cpu_ns(), spent;
    for (; (spent = cpu_ns() - start) < (double)milliseconds * 1e6; count++)
        if (output == 0 || run(request) != output)
            errx(1, "a request failed");
    printf("{\"ns\": %.0f, \"output\": %ld}\n", spent / (double)count, output);
}

int main(int argc, char **argv) {
    static unsigned char input[1 << 24];
    long count = argc == 4 ? strtol(argv[3], NULL, 10) : 0;
    if (count <= 0)
        errx(2, "usage: check|time FILE COUNT");
    FILE *file = fopen(argv[2], "r");
    if (!file)
        err(1, "%s", argv[2]);
    struct request request = {input, fread(input, 1, sizeof input - 1, file), NULL};
    fclose(file);
#ifndef PLAIN
    if (strcmp(argv[1], "check") == 0) {
        check(&request, count);
        return 0;
    }
#endif
    measure(&request, count);
}
