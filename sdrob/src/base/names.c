/* The words for results, causes and back ends. */
#include <sdrob.h>

#include "base/ranges.h"

const char *sdrob_strerror(int result) {
    static const char *const texts[] = {
        [SDROB_OK] = "success",
        [-SDROB_ERR_INVALID] = "invalid argument or setting",
        [-SDROB_ERR_UNKNOWN_DOMAIN] = "this thread has no domain with that index",
        [-SDROB_ERR_EXISTS] = "the domain, its recovery point or its entry points already exist",
        [-SDROB_ERR_WRONG_KIND] = "wrong kind of domain: only an execution domain runs code, and "
                                  "only a data domain is shared through rights",
        [-SDROB_ERR_NO_MEMORY] = "out of memory, or past the domain's heap limit",
        [-SDROB_ERR_NO_KEYS] = "not enough protection keys",
        [-SDROB_ERR_PERMISSION] = "the caller may not do that to this domain or memory",
        [-SDROB_ERR_BUSY] = "the domain is entered",
        [-SDROB_ERR_NO_RECOVERY] = "the domain has no recovery point: call sdrob_init first",
        [-SDROB_ERR_UNCHECKED] = "the code was not built with `pkg-config --cflags sdrob`, which "
                                 "the soft back end needs",
        [-SDROB_ERR_ENTRY] = "not a registered entry point of this domain",
        [-SDROB_ERR_FRAME] = "the caller's frame has no frame pointer, or is too large for the "
                             "domain's stack",
        [-SDROB_ERR_CORRUPT] = "the heap is damaged, or the address is not one of its allocations",
        [-SDROB_ERR_TOO_MANY] = "too many rights, grants, entry points, globals or nested domains",
        [-SDROB_ERR_STARTED] = "the library has started, so the setting cannot change",
        [-SDROB_ERR_UNSUPPORTED] = "this processor, kernel or process cannot give the protection "
                                   "that was asked for",
        [-SDROB_ERR_STATE] = "the call is not allowed in the current state",
        [-SDROB_ERR_NO_TIMER] = "the kernel refuses the timer that the time limit needs",
    };
    if (result > 0)
        return "the domain failed and was rolled back";
    return result > -(int)COUNT(texts) ? texts[-result] : "unknown result";
}

const char *sdrob_cause_name(enum sdrob_cause cause) {
    static const char *const names[] = {
        [SDROB_CAUSE_NONE] = "none",
        [SDROB_CAUSE_SEGV] = "segv",
        [SDROB_CAUSE_BUS] = "bus",
        [SDROB_CAUSE_FPE] = "fpe",
        [SDROB_CAUSE_ILL] = "ill",
        [SDROB_CAUSE_STACK_OVERFLOW] = "stack_overflow",
        [SDROB_CAUSE_CANARY] = "canary",
        [SDROB_CAUSE_ASSERT] = "assert",
        [SDROB_CAUSE_STORE] = "store",
        [SDROB_CAUSE_GATE] = "gate",
        [SDROB_CAUSE_CONTROL_FLOW] = "control_flow",
        [SDROB_CAUSE_SYSCALL] = "syscall",
        [SDROB_CAUSE_TIME_LIMIT] = "time_limit",
        [SDROB_CAUSE_PEER] = "peer",
    };
    return (size_t)cause < COUNT(names) ? names[cause] : NULL;
}

const char *sdrob_backend_name(enum sdrob_backend backend) {
    static const char *const names[] = {
        [SDROB_BACKEND_AUTO] = "auto",
        [SDROB_BACKEND_PKU] = "pku",
        [SDROB_BACKEND_SOFT] = "soft",
        [SDROB_BACKEND_OFF] = "off",
    };
    return (size_t)backend < COUNT(names) ? names[backend] : NULL;
}
