/* A domain's own copy of libc's static variables. */
#include "checked.h"

#include <stdlib.h>
#include <string.h>

struct statics *sdrob_statics(void) {
    void **anchor = sdrob_current_anchor();
    void *statics = anchor ? __atomic_load_n(anchor, __ATOMIC_ACQUIRE) : NULL;
    if (statics)
        return statics;
    void *fresh = calloc(1, sizeof(struct statics));
    if (!fresh)
        fail_in_caller(SDROB_CAUSE_ASSERT, NULL, FRAME, "no room for libc's static variables");
    /* In a shared domain, another thread may have been quicker. */
    if (__atomic_compare_exchange_n(sdrob_current_anchor(), &statics, fresh, false,
                                    __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
        return fresh;
    free(fresh);
    return statics;
}

EXPORT char *sdrob_libc_strtok(char *text, const char *delimiters) {
    if (!sdrob_is_isolated())
        return strtok(text, delimiters);
    return strtok_r(text, delimiters, &sdrob_statics()->token);
}
