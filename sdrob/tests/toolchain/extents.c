/* Writes whose exact extent the checks must know. */
#include "cases.h"

#include <stdio.h>
#include <string.h>

#ifdef __x86_64__
#include "x86_64/extents.h"
#else
#include "aarch64/extents.h"
#endif

#define CASES(X)                                                                                   \
    INSTRUCTIONS(X)                                                                                \
    X(memcpy, 7, memcpy(p, "1234567", OPAQUE(7)))                                                  \
    X(strcpy, 5, strcpy(p, OPAQUE("word")))                                                        \
    X(strncpy, 9, strncpy(p, OPAQUE("word"), OPAQUE(9)))                                           \
    X(strncat, 3, strncat(p, OPAQUE("word"), OPAQUE(2)))                                           \
    X(snprintf, 4, snprintf(p, OPAQUE(100), "%d", OPAQUE(123)))                                    \
    X(snprintf_cut, 3, snprintf(p, OPAQUE(3), "%d", OPAQUE(12345)))                                \
    X(sprintf, 4, sprintf(p, "%d", OPAQUE(123)))

#define DEFINE(name, size, statement)                                                              \
    static long case_##name(void *start) {                                                         \
        char *p = start;                                                                           \
        statement;                                                                                 \
        return 0;                                                                                  \
    }
CASES(DEFINE)

#define LIST(name, size, statement) {#name, case_##name, size},
const struct extent extents[] = {CASES(LIST){0}};
