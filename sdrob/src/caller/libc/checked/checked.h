/* Shared by the wrappers that are checked code. */
#ifndef SDROB_LIBC_CHECKED_H
#define SDROB_LIBC_CHECKED_H

#include "../libc.h"

/* The body of a variadic function: `call` finds what follows `last` in the list `arguments`. */
#define RETURN_WITH_LIST(last, call)                                                               \
    va_list arguments;                                                                             \
    va_start(arguments, last);                                                                     \
    int result = call;                                                                             \
    va_end(arguments);                                                                             \
    return result

#endif
