/* Correct code that exercises each rewrite and each wrapper. Every case returns a digest. */
#include "cases.h"

#include <alloca.h>
#include <ctype.h>
#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))

NOINLINE static long mix(long digest, long value) {
    return (long)(((unsigned long)digest ^ (unsigned long)value) * 0x100000001b3);
}

static long mix_bytes(long digest, const void *bytes, size_t size) {
    for (size_t i = 0; i < size; i++)
        digest = mix(digest, ((const char *)bytes)[i]);
    return digest;
}

static long mix_text(long digest, const char *text) {
    return text ? mix_bytes(digest, text, strlen(text) + 1) : mix(digest, -1);
}

#ifdef __x86_64__
#include "x86_64/behaviours.h"
#else
#include "aarch64/behaviours.h"
#endif

static long vectors(void *scratch) {
    double *values = scratch, sum = 0.25;
    for (int i = 0; i < OPAQUE(300); i++) {
        values[i] = sum;
        sum = sum * 1.01 + i;
    }
    return mix_bytes(0, values, 300 * sizeof *values);
}

static long frames(void *scratch) {
    long digest = !scratch;
    for (size_t size = 1; size < 40000; size *= 7) {
        _Alignas(256) char aligned[256];
        char variable[size], *allocated = alloca(size), large[70000];
        memset(OPAQUE(variable), 1, size);
        memset(OPAQUE(allocated), 2, size);
        OPAQUE(large)[size] = 3;
        digest = mix(mix_bytes(digest, variable, size), allocated[size - 1] + large[size]);
        digest = mix(digest, (long)((uintptr_t)OPAQUE(aligned) % 256));
    }
    return digest;
}

NOINLINE static long sum(int count, ...) {
    va_list arguments;
    va_start(arguments, count);
    long total = 0;
    while (count-- > 0) {
        total = mix(total, va_arg(arguments, long));
        total = mix(total, (long)va_arg(arguments, double));
    }
    va_end(arguments);
    return total;
}

static long many_arguments(void *scratch) {
    return OPAQUE(sum)(7, 1L, 2., 3L, 4., 5L, 6., 7L, 8., 9L, 10., 11L, 12., (long)!scratch, 14.);
}

static long dispatch(void *scratch) {
    static const void *const labels[] = {&&add, &&choose, &&stop};
    long digest = 0, *trace = scratch;
    const char *program = OPAQUE("0101101110112");
    goto *labels[*program++ - '0'];
add:
    *trace++ = digest += 3;
    goto *labels[*program++ - '0'];
choose:
    switch ((unsigned long)digest % 7) {
    case 0:
        digest += (long)strlen(program);
        break;
    case 1:
        digest = mix(digest, 1);
        break;
    case 2:
        digest ^= 0x55;
        break;
    case 3:
        digest = mix_text(digest, program);
        break;
    case 4:
        digest /= 3;
        break;
    default:
        digest--;
    }
    goto *labels[*program++ - '0'];
stop:
    return mix(digest, trace[-1]);
}

NOINLINE static void unwind(jmp_buf buffer, int value) {
    longjmp(buffer, value);
}

static long jumps(void *scratch) {
    jmp_buf buffer;
    volatile long digest = !scratch;
    switch (setjmp(buffer)) {
    case 0:
        digest = mix(digest, 10);
        unwind(buffer, 0);
        break;
    case 1:
        digest = mix(digest, 11);
        unwind(buffer, -5);
        break;
    case -5:
        return digest;
    default:
        break;
    }
    return -1;
}

static long strings(void *scratch) {
    char *text = memset(scratch, '#', 64), own[64] = "", *rest;
    long digest = stpcpy(text, OPAQUE("one,two")) - text;
    strncat(strcat(text, OPAQUE(",,three,")), OPAQUE("fourth"), OPAQUE(4));
    digest = mix(digest, stpncpy(own, text, OPAQUE(40)) - own);
    for (char *word = strtok_r(text, ",", &rest); word; word = strtok_r(NULL, ",", &rest))
        digest = mix_text(digest, word);
    for (rest = own; rest;)
        digest = mix_text(digest, strsep(&rest, ","));
    digest = mix(digest, (char *)memccpy(text + 30, OPAQUE("abcdef"), 'c', 6) - text);
    digest = mix(digest, (char *)mempcpy(own + 50, text, OPAQUE(9)) - own);
    memmove(text + 1, text, OPAQUE(20));
    strncpy(own + 30, OPAQUE("xy"), OPAQUE(6));
    digest = mix(digest, isspace(OPAQUE(' ')) && OPAQUE(strcmp)("a", "b") < 0);
    return mix_text(mix_bytes(mix_bytes(digest, text, 64), own, 64), strerror(ENOENT));
}

static long formats(void *scratch) {
    char own[32];
    long digest = snprintf(own, OPAQUE(sizeof own), "%s %5.2f 100%%n", OPAQUE("name"), 2.5);
    digest = mix_text(digest, own);
    digest = mix(digest, snprintf(own, OPAQUE(4), "%d", OPAQUE(123456)));
    digest = mix(mix_text(digest, own), snprintf(NULL, 0, "%lu", OPAQUE(1UL << 40)));
    digest = mix(digest, sprintf(scratch, "%*d|%g", 300, OPAQUE(7), 1e100));
    return mix_text(digest, scratch);
}

static long numbers(void *scratch) {
    static const char *const texts[] = {
        "0",
        "12 ",
        " -7x",
        "0x1f",
        "",
        "1e999",
        "1e-999",
        "+5",
        "99999999999999999999",
        "077",
        "999999999999999999",
        "9223372036854775808",
        "18446744073709551615",
        "-1",
    };
    long digest = !scratch;
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++) {
        char *end;
        for (int base = 0; base <= 10; base += 10) {
            errno = 0;
            digest = mix(digest, strtol(texts[i], &end, base));
            digest = mix(mix(digest, errno), end - texts[i]);
            errno = EINTR;
            digest = mix(digest, (long)strtoull(texts[i], &end, base));
            digest = mix(mix(digest, errno), end - texts[i]);
        }
        double value = strtod(texts[i], &end);
        digest = mix(mix(mix_bytes(digest, &value, sizeof value), errno), end - texts[i]);
    }
    digest = mix(digest, write(-1, "", 1));
    return mix(digest, errno);
}

static int ascending(const void *a, const void *b) {
    return *(const int *)a - *(const int *)b;
}

static long sorting(void *scratch) {
    int *values = scratch;
    long digest = 0;
    for (int count = 0; count < 200; count += 1 + count / 4) {
        for (int i = 0; i < count; i++)
            values[i] = i * 7919 % 211;
        qsort(values, (size_t)count, sizeof *values, ascending);
        digest = mix_bytes(digest, values, (size_t)count * sizeof *values);
        for (int key = 0; key < 211; key++) {
            const int *found = OPAQUE(bsearch)(&key, values, (size_t)count, sizeof key, ascending);
            digest = mix(digest, found ? found - values : -1);
        }
    }
    return digest;
}

static long heap(void *scratch) {
    char *small = strdup(OPAQUE("kept")), *zeroed = calloc(100, 3), *cut = strndup(small, 2);
    void *aligned = NULL;
    long digest = mix(!scratch, posix_memalign(&aligned, 4096, 10));
    char *grown = realloc(small, 100000);
    digest = mix_text(mix_text(mix_bytes(digest, zeroed, 300), grown), cut);
    digest = mix(digest, (long)((uintptr_t)OPAQUE(aligned) % 4096));
    errno = 0;
    digest = mix(digest, OPAQUE(calloc)(OPAQUE(SIZE_MAX / 2), 4) == NULL);
    digest = mix(digest, errno);
    OPAQUE(free)(grown);
    free(zeroed);
    free(cut);
    free(aligned);
    return digest;
}

#define CASE(name) {#name, name}
const struct behaviour behaviours[] = {
    CASE(live_state), CASE(live_flags), CASE(vectors), CASE(frames),  CASE(many_arguments),
    CASE(dispatch),   CASE(jumps),      CASE(strings), CASE(formats), CASE(numbers),
    CASE(sorting),    CASE(heap),       {0},
};
