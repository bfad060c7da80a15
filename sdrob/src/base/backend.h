/* All that the rest of the library knows of a back end. backend/ has one of these for each. */
#ifndef SDROB_BACKEND_H
#define SDROB_BACKEND_H

#include <ucontext.h>

#include "base/state.h"

/* A back end leaves out the functions that it has no use for; BACKEND calls one if it is there. */
struct backend {
    bool isolates;    /* faults roll back */
    bool checks_code; /* only code built with the flags may run, and it keeps to sdrob_checks */
    int parking_tag;  /* for memory that root alone may touch */
    int signal_tag;   /* for signal stacks. If not 0, no signal may arrive as a handler starts */

    /* Strict mode's part: closes the ways out of a domain that need no system call. */
    int (*harden)(void);
    void (*stop)(void);
    int (*protect)(void *base, size_t size, int protection, int tag);

    int (*add_thread)(struct thread *thread);
    void (*remove_thread)(struct thread *thread);
    void (*after_fork)(void);
    void (*add_domain)(struct domain *domain);
    void (*remove_domain)(struct domain *domain);
    int (*rights_changed)(struct domain *domain);

    /* Before the context becomes current, and after it has ceased to be. */
    int (*enter)(struct context *context);
    void (*leave)(struct context *context);

    /* In a handler: first of all; and before the current domain's memory is touched. */
    void (*begin_signal)(ucontext_t *frame);
    void (*reach_current)(void);
    /* What a SIGSEGV means: SDROB_CAUSE_NONE if it was mended, and the code can go on. */
    enum sdrob_cause (*judge_fault)(const siginfo_t *info, ucontext_t *frame, bool in_domain);
};

extern struct backend rob_backend;

#define BACKEND(function, ...) (rob_backend.function ? rob_backend.function(__VA_ARGS__) : (void)0)
#define BACKEND_OR(otherwise, function, ...)                                                       \
    (rob_backend.function ? rob_backend.function(__VA_ARGS__) : (otherwise))

static inline bool needs_checks(const struct domain *domain) {
    return rob_backend.checks_code && !(domain->options & SDROB_TRUSTED);
}

#endif
