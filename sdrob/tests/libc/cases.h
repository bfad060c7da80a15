/* The files of cases are built twice: with the library's flags, and with REFERENCE and no flags. */
#ifndef CASES_H
#define CASES_H

#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#define TRANSCRIPT_SIZE 65536
#define VICTIM_SIZE 4096

/* Hides a value from the optimiser, so that the call is really made. */
#define OPAQUE(value)                                                                              \
    __extension__({                                                                                \
        __auto_type hidden_ = ((void)0, (value));                                                  \
        __asm__ volatile("" : "+m"(hidden_) : : "memory");                                         \
        hidden_;                                                                                   \
    })

struct libc_case {
    const char *name;
    long (*run)(void *);
    const char *kind;
    const char *named; /* what the rollback's reason must hold, or NULL */
};

#define REGISTER(name, kind, named)                                                                \
    static const struct libc_case case_##name                                                      \
        __attribute__((used, section("libc_cases"), aligned(8))) = {#name, run_##name, kind,       \
                                                                    named}

/* Correct code. What it says, and writes to stdout and stderr, must be the same in root and in a
 * domain as without the flags. */
#define SAME_AS(name, kind)                                                                        \
    static void body_##name(char *transcript);                                                     \
    static long run_##name(void *transcript) {                                                     \
        body_##name(transcript);                                                                   \
        return 0;                                                                                  \
    }                                                                                              \
    REGISTER(name, kind, NULL);                                                                    \
    static void body_##name(char *transcript)
#define SAY(format, ...)                                                                           \
    do {                                                                                           \
        char line_[1024];                                                                          \
        snprintf(line_, sizeof line_, "%d: " format "\n", __LINE__, __VA_ARGS__);                  \
        strncat(transcript, line_, TRANSCRIPT_SIZE - 1 - strlen(transcript));                      \
    } while (0)

/* Says an integer result, and the errno that the call left. */
#define SAY_RESULT(call)                                                                           \
    do {                                                                                           \
        errno = 0;                                                                                 \
        long result_ = (long)OPAQUE(call);                                                         \
        int errno_ = errno;                                                                        \
        SAY("%ld, errno %d", result_, errno_);                                                     \
    } while (0)

#ifdef REFERENCE
#define SAME(name) SAME_AS(name, "reference")
#define ROLLS_BACK(name, cause, named, ...) struct unused_##name
#else
#define SAME(name) SAME_AS(name, "same")
/* The statements get `victim`, VICTIM_SIZE zero bytes of root's, which must not change. */
#define ROLLS_BACK(name, cause, named, ...)                                                        \
    static long run_##name(void *victim) {                                                         \
        __VA_ARGS__;                                                                               \
        return OPAQUE(victim) == NULL;                                                             \
    }                                                                                              \
    REGISTER(name, cause, named)
#endif
#define STRAYS(name, call) ROLLS_BACK(name##_strays, "store", NULL, (void)OPAQUE(call))

#endif
