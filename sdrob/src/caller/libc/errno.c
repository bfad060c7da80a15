/* The thread's errno is root memory, so a domain has one of its own. */
#include "libc.h"

EXPORT int *sdrob_libc___errno_location(void) {
    return in_domain() ? sdrob_checks.errno_slot : &errno;
}
