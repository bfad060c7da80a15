/* Runs the cases, or those named, on the back end that SDROB_BACKEND names, with a line for each.
 */
#include "cases.h"

#include <locale.h>
#include <sdrob.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

extern const struct libc_case __start_libc_cases[], __stop_libc_cases[];
int *__errno_location(void);

/* Runs the case in root or in domain 1, and adds to its transcript what it printed. */
static const char *record(const struct libc_case *test, bool in_domain, char *transcript) {
    enum {
        ROOT_ERRNO = 4242
    };
    int out = dup(STDOUT_FILENO), err = dup(STDERR_FILENO), printed = memfd_create("printed", 0);
    if (out < 0 || err < 0 || printed < 0)
        abort();
    fflush(stdout);
    dup2(printed, STDOUT_FILENO);
    dup2(printed, STDERR_FILENO);
    const char *problem = NULL;
    if (in_domain) {
        char *own = sdrob_calloc(1, 1, TRANSCRIPT_SIZE);
        *__errno_location() = ROOT_ERRNO;
        if (sdrob_run(1, test->run, own, NULL) != SDROB_OK)
            problem = sdrob_last_fault()->reason ?: sdrob_cause_name(sdrob_last_fault()->cause);
        else if (*__errno_location() != ROOT_ERRNO &&
                 sdrob_get(SDROB_SET_BACKEND) != SDROB_BACKEND_OFF)
            problem = "root's errno changed";
        else
            memcpy(transcript, own, TRANSCRIPT_SIZE);
    } else {
        test->run(transcript);
    }
    fflush(stdout);
    size_t used = strlen(transcript);
    if (pread(printed, transcript + used, TRANSCRIPT_SIZE - 1 - used, 0) < 0)
        problem = "cannot read the output";
    dup2(out, STDOUT_FILENO);
    dup2(err, STDERR_FILENO);
    close(out);
    close(err);
    close(printed);
    return problem;
}

static const char *compare(const char *place, const char *found, const char *expected) {
    static char problem[512];
    if (*expected == '\0')
        return "the case says nothing";
    size_t line = 0;
    for (size_t i = 0; found[i] == expected[i]; i++) {
        if (found[i] == '\0')
            return NULL;
        line = found[i] == '\n' ? i + 1 : line;
    }
    snprintf(problem, sizeof problem, "%s gives '%.*s', not '%.*s'", place,
             (int)strcspn(found + line, "\n"), found + line, (int)strcspn(expected + line, "\n"),
             expected + line);
    return problem;
}

/* The domain goes first, so that it cannot profit from what libc sets up on first use. */
static const char *check_same(const struct libc_case *test) {
    static char expected[TRANSCRIPT_SIZE], in_root[TRANSCRIPT_SIZE], in_domain[TRANSCRIPT_SIZE];
    const struct libc_case *reference = __start_libc_cases;
    while (strcmp(reference->name, test->name) != 0 || reference == test)
        reference++;
    return record(test, true, memset(in_domain, 0, TRANSCRIPT_SIZE))
               ?: record(test, false, memset(in_root, 0, TRANSCRIPT_SIZE))
               ?: record(reference, false, memset(expected, 0, TRANSCRIPT_SIZE))
               ?: compare("root", in_root, expected)
               ?: compare("the domain", in_domain, expected);
}

static int first_free_descriptor(void) {
    int descriptor = dup(STDOUT_FILENO);
    close(descriptor);
    return descriptor;
}

/* The kind is the cause, or several of them. */
static const char *check_rollback(const struct libc_case *test) {
    static _Alignas(64) char victim[VICTIM_SIZE];
    static const char zeros[VICTIM_SIZE];
    memset(victim, 0, sizeof victim);
    int first_free = first_free_descriptor();
    if (sdrob_run(1, test->run, victim, NULL) != 1)
        return "no rollback";
    if (first_free_descriptor() != first_free)
        return "a descriptor stays open";
    const struct sdrob_fault *fault = sdrob_last_fault();
    if (memcmp(victim, zeros, sizeof victim) != 0)
        return "root's memory changed";
    if (!strstr(test->kind, sdrob_cause_name(fault->cause)))
        return fault->reason ?: sdrob_cause_name(fault->cause);
    if (test->named && !strstr(fault->reason ?: "", test->named))
        return fault->reason ?: "no reason";
    return NULL;
}

static bool is_chosen(const struct libc_case *test, int argc, char **argv) {
    for (int i = 1; i < argc; i++)
        if (strcmp(argv[i], test->name) == 0)
            return true;
    return argc == 1;
}

int main(int argc, char **argv) {
    /* A domain's messages are not translated. */
    if (!setlocale(LC_ALL, "") || !setlocale(LC_MESSAGES, "C") || sdrob_start() != SDROB_OK)
        return 2;
    setvbuf(stdout, NULL, _IOFBF, BUFSIZ);
    int status = 0;
    for (const struct libc_case *test = __start_libc_cases; test < __stop_libc_cases; test++) {
        bool is_same = strcmp(test->kind, "same") == 0;
        if (strcmp(test->kind, "reference") == 0 || !is_chosen(test, argc, argv) ||
            (!is_same && sdrob_get(SDROB_SET_BACKEND) == SDROB_BACKEND_OFF))
            continue;
        sdrob_create(1, SDROB_EXECUTION_DOMAIN);
        const char *problem = is_same ? check_same(test) : check_rollback(test);
        sdrob_destroy(1, SDROB_NO_HEAP_MERGE);
        printf("%s: %s\n", test->name, problem ?: "ok");
        status |= problem != NULL;
    }
    return status;
}
