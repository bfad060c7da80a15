/* The monitor's records. All are root memory, which no domain can write.
 *
 * Outside caller/, and unless a comment says otherwise, a function runs with root's rights on a
 * root stack. `caller` is the context that asked, or NULL for root. */
#ifndef SDROB_STATE_H
#define SDROB_STATE_H

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/queue.h>

#include "base/abi.h"
#include "base/ranges.h"
#include "cpu.h"

/* No two mappings of the monitor share a granule, which is a whole number of pages. */
#define GRANULE_BITS 16
#define GRANULE ((size_t)1 << GRANULE_BITS)

#define CACHED_CONTEXTS 16

enum region_kind {
    REGION_STACK,
    REGION_POOL,
    REGION_MERGED_POOL,
    REGION_BLOCK, /* one reservation, or one large allocation of a data domain */
    REGION_GRANT,
    REGION_GLOBALS,
    REGION_MONITOR,
};

/* Regions and domains are recycled but never unmapped, so a lookup needs no lock. */
struct region {
    LIST_ENTRY(region) link;
    char *base;
    size_t size;
    struct domain *owner; /* NULL for the monitor */
    enum region_kind kind;
};

/* Stale, and ignored, once the data domain's serial number has changed. Other threads of a shared
 * domain read it without the lock, and must not pair a new `data` with an old `protection`. */
struct right {
    struct domain *_Atomic data;
    _Atomic uint64_t serial;
    _Atomic int protection;
};

struct domain {
    int udi;
    int options;
    struct context *parent;    /* NULL if root made it */
    struct thread *thread;     /* NULL if it belongs to the process */
    struct region *first_pool; /* in its context's mapping, or NULL */
    size_t pool_left;          /* bytes at the end of that pool that nobody has taken */

    /* Under rob_lock. */
    uint64_t serial;
    LIST_ENTRY(domain) named;
    LIST_ENTRY(domain) sibling;
    LIST_HEAD(, context) contexts;
    LIST_HEAD(, region) regions;
    int key;     /* its own protection key, or 0 */
    int tag;     /* the key on its pages */
    bool closed; /* a vault whose pages are inaccessible */
    struct right rights[SDROB_MAX_RIGHTS];
};

/* One thread's use of an execution domain. Only that thread changes it. */
struct context {
    struct sdrob_checks checks;
    char *root_sp; /* while entered, root's stack is free below this */
    char *stack_top;
    const sdrob_gate_fn *gates;
    size_t gate_count;
    bool entered_inline; /* by sdrob_enter */
    bool guarded;
    bool hooked;      /* a feature has a part in each entry */
    bool interrupted; /* a signal has left its registers on the signal stack */
    unsigned ticks;   /* of the time limit, in this entry */
    struct domain *domain;
    struct context *previous; /* while entered, the context that was current before */
    sdrob_entry_fn vetted;    /* the last function that was found fit to run in it */
    struct region *stack;
    struct thread *thread;

    /* pku's. Valid while `epoch` is the keys' epoch. */
    uint64_t epoch;
    uint32_t domain_rights, gate_rights;
    unsigned keys, outer_keys;
    struct float_modes modes;

    LIST_ENTRY(context) member;
    LIST_ENTRY(context) owned;
    LIST_HEAD(, domain) children;
    char *mapping;
    size_t mapping_size;
    struct region *shadow;
};

struct thread {
    LIST_ENTRY(thread) link;
    struct rob_self *self;
    pid_t tid;
    _Atomic unsigned held_keys;
    LIST_HEAD(, context) contexts;
    struct region *signal_stack;
    bool has_timer;
    timer_t timer;
    struct continuation continuation;
    struct sdrob_fault fault;
};

struct rob_self {
    volatile uint8_t syscall_selector; /* for Syscall User Dispatch: 1 blocks */
    volatile bool in_domain;           /* false in a gate */
    volatile bool attention;           /* ask the monitor before returning from a gate */
    bool keyed;                        /* each switch loads one of the next three */
    uint32_t domain_rights, gate_rights, signal_rights;
    struct context *volatile current; /* the innermost entered context, also during a gate */
    struct thread *thread;
    bool unwinding; /* a rollback is running the program's clean-up handlers */
    int last_error;
    long value;                             /* the second result of the last request */
    struct context *cache[CACHED_CONTEXTS]; /* by index */
};

extern __thread struct rob_self rob_self;
extern const struct sdrob_checks rob_root_checks;

/* Taken after any other lock. */
extern pthread_mutex_t rob_lock;

/* The registers of the code that failed. */
struct place {
    const void *pc, *fp, *sp, *link;
};

static inline bool region_holds(const struct region *region, const void *address, size_t size) {
    return range_holds(region->base, region->size, address, size);
}

static inline bool is_vault(const struct domain *domain) {
    return (domain->options & SDROB_ISOLATED_DOMAIN) != 0;
}

static inline bool is_data(const struct domain *domain) {
    return (domain->options & SDROB_DATA_DOMAIN) != 0;
}

static inline bool is_shared(const struct domain *domain) {
    return (domain->options & SDROB_SHARED) != 0;
}

static inline bool right_is_live(const struct right *right) {
    return right->protection != 0 && right->data->serial == right->serial;
}

static inline bool is_entered(const struct context *context) {
    for (const struct context *entered = rob_self.current; entered; entered = entered->previous)
        if (entered == context)
            return true;
    return false;
}

#endif
