/* The thread's errno is root memory, so a domain has one of its own. */
#include "libc.h"

#include <string.h>

EXPORT int *sdrob_libc___errno_location(void) {
    return in_domain() ? sdrob_checks.errno_slot : &errno;
}

/* libc's takes a lock to look for a translation. */
EXPORT const char *sdrob_libc_strerror(int number) {
    if (!in_domain())
        return strerror(number);
    const char *text = strerrordesc_np(number);
    return text ? text : "Unknown error";
}
