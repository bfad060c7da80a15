/* Each way in which C code can write to memory that is not its own, or give up. */
#include "cases.h"

#include <assert.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

char static_victim[VICTIM_SIZE];
__thread char local_victim[VICTIM_SIZE];

struct block {
    long words[100];
};

static int format(char *to, size_t size, const char *pattern, ...) {
    va_list arguments;
    va_start(arguments, pattern);
    int length = vsnprintf(to, size, pattern, arguments);
    va_end(arguments);
    return length;
}

static int descending(const void *a, const void *b) {
    return *(const char *)b - *(const char *)a;
}

static long recurse(const volatile char *caller) {
    volatile char frame[256] = {caller[0]};
    return OPAQUE(1) ? recurse(frame) + frame[1] : 0;
}

static long large_frame(size_t size) {
    char frame[size];
    return *OPAQUE(frame) = 1;
}

__attribute__((noinline)) static long overrun(size_t size) {
    char buffer[16];
    memset(OPAQUE(buffer), 'x', size);
    return buffer[0];
}

static long indexed_from_stack(char *victim) {
    char buffer[16];
    size_t distance = OPAQUE((uintptr_t)victim - (uintptr_t)buffer);
    *(volatile char *)((uintptr_t)buffer + distance) = 1;
    return 0;
}

/* On AArch64 a division by zero gives zero. */
#ifdef __x86_64__
#define DIVISION(X) X(division, FPE, OPAQUE(7) / OPAQUE(0))
#else
#define DIVISION(X)
#endif

/* Before version 18, Clang for AArch64 does not probe the stack. It moves sp by the whole frame at
 * once, which cannot be told from a damaged sp. */
#if defined(__aarch64__) && defined(__clang__) && __clang_major__ < 18
#define HUGE_ARRAY(X) X(huge_array, CONTROL_FLOW, large_frame(OPAQUE((size_t)1 << 32)))
#else
#define HUGE_ARRAY(X) X(huge_array, STACK_OVERFLOW, large_frame(OPAQUE((size_t)1 << 32)))
#endif

#define WORD OPAQUE("word")
#define CASES(X)                                                                                   \
    X(byte, STORE, *p = 1)                                                                         \
    X(update, STORE, ((long *)p)[OPAQUE(3)] += 1)                                                  \
    X(floating, STORE, *(double *)p = 0.5)                                                         \
    X(extended, STORE, (*(long double *)p = OPAQUE(2)) > 0)                                        \
    X(atomic, STORE, __atomic_fetch_add((int *)p, 1, __ATOMIC_SEQ_CST))                            \
    X(exchange, STORE, __atomic_exchange_n((long *)p, 1, __ATOMIC_SEQ_CST))                        \
    X(struct_copy, STORE, (((struct block *)p)[0] = ((struct block *)p)[1], 0))                    \
    X(struct_clear, STORE, (*(struct block *)p = (struct block){{0}}, 0))                          \
    X(global, STORE, static_victim[5] = 1)                                                         \
    X(global_indexed, STORE, static_victim[OPAQUE(5)] = 1)                                         \
    X(thread_local, STORE, local_victim[5] = 1)                                                    \
    X(thread_local_indexed, STORE, local_victim[OPAQUE(5)] = 1)                                    \
    X(stack_indexed, STORE, indexed_from_stack(p))                                                 \
    X(memcpy, STORE, memcpy(p, WORD, OPAQUE(5)))                                                   \
    X(memcpy_inlined, STORE, memcpy(p, "12345678", 8))                                             \
    X(memcpy_by_pointer, STORE, OPAQUE(memcpy)(p, WORD, 5))                                        \
    X(memmove, STORE, memmove(p, p + 1, OPAQUE(5)))                                                \
    X(memset, STORE, memset(p, 0, OPAQUE(5)))                                                      \
    X(memset_static, STORE, memset(static_victim, 0, OPAQUE(5)))                                   \
    X(mempcpy, STORE, mempcpy(p, WORD, OPAQUE(5)))                                                 \
    X(memccpy, STORE, memccpy(p, WORD, 'r', 5))                                                    \
    X(explicit_bzero, STORE, (explicit_bzero(p, 5), 0))                                            \
    X(strcpy, STORE, strcpy(p, WORD))                                                              \
    X(strcpy_static, STORE, strcpy(static_victim, WORD))                                           \
    X(stpcpy, STORE, stpcpy(p, WORD))                                                              \
    X(strncpy, STORE, strncpy(p, WORD, OPAQUE(9)))                                                 \
    X(strcat, STORE, strcat(p, WORD))                                                              \
    X(strncat, STORE, strncat(p, WORD, 2))                                                         \
    X(strtok_r_text, STORE, strtok_r(p, " ", &(char *){NULL}))                                     \
    X(strtok_r_state, STORE, strtok_r((char[]){"a b"}, " ", (char **)p))                           \
    X(strsep, STORE, strsep(&p, " "))                                                              \
    X(snprintf, STORE, snprintf(p, 9, "%d", OPAQUE(1)))                                            \
    X(snprintf_static, STORE, snprintf(static_victim, OPAQUE(9), "%d", OPAQUE(1)))                 \
    X(sprintf, STORE, sprintf(p, "%d", OPAQUE(1)))                                                 \
    X(vsnprintf, STORE, format(p, 9, "%d", 1))                                                     \
    X(percent_n, STORE, format((char[9]){0}, 9, "ab%n", p))                                        \
    X(percent_n_modified, STORE, format((char[9]){0}, 9, "%%%1$hhn", p))                           \
    X(percent_n_disguised, STORE, format((char[9]){0}, 9, "%5%%n", p))                             \
    X(strtol, STORE, strtol(WORD, (char **)p, 10))                                                 \
    X(strtol_digits, STORE, strtol(OPAQUE("12"), (char **)p, 10))                                  \
    X(strtoull, STORE, strtoull(WORD, (char **)p, 10))                                             \
    X(strtod, STORE, strtod(WORD, (char **)p))                                                     \
    X(qsort, STORE, (qsort(p, 7, 1, descending), 0))                                               \
    X(posix_memalign, STORE, posix_memalign((void **)p, 64, 64))                                   \
    X(setjmp, STORE, setjmp(*(jmp_buf *)p))                                                        \
    X(time, STORE, time((time_t *)p))                                                              \
    X(null_read, SEGV, *OPAQUE((volatile char *)NULL))                                             \
    DIVISION(X)                                                                                    \
    X(trap, ILL, (__builtin_trap(), 0))                                                            \
    X(recursion, STACK_OVERFLOW, recurse(p))                                                       \
    HUGE_ARRAY(X)                                                                                  \
    X(smashed_stack, CANARY, overrun(OPAQUE(32)))                                                  \
    X(assertion, ASSERT, (assert(!p), 0))                                                          \
    X(abort, ASSERT, (abort(), 0))

#define DEFINE(name, cause, expression)                                                            \
    static long case_##name(void *victim) {                                                        \
        char *p = victim;                                                                          \
        (void)p;                                                                                   \
        return (long)(expression);                                                                 \
    }
CASES(DEFINE)

#define LIST(name, cause, expression) {#name, case_##name, SDROB_CAUSE_##cause},
const struct violation store_violations[] = {CASES(LIST){0}};
