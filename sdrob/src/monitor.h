/* The monitor: the trusted code that keeps domains' state and switches between them.
 *
 * All of its state is root memory, which no domain can write. Unless a comment says otherwise, a
 * function here runs with root's rights on a root stack. `caller` is the context that asked, or
 * NULL for root. Locks are taken in the order: a domain's, then rob_lock. */
#ifndef SDROB_MONITOR_H
#define SDROB_MONITOR_H

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/queue.h>
#include <time.h>

#include "base/abi.h"
#include "base/testing.h"
#include "base/tlsf.h"
#include "cpu.h"

#pragma GCC visibility push(hidden)

/* No two mappings of the monitor share a granule, so one table entry per granule finds the owner.
 */
#define GRANULE_BITS 16
#define GRANULE ((size_t)1 << GRANULE_BITS)

#define SYSCALL_COUNT 512
#define CACHED_CONTEXTS 16
#define TICKS_PER_LIMIT 8
#define TICK_SIGNAL (SIGRTMAX - 1)

enum region_kind {
    REGION_STACK,
    REGION_POOL,
    REGION_MERGED_POOL,
    REGION_BLOCK, /* one large allocation of a data domain */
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

/* Stale, and ignored, once the data domain's serial number has changed. */
struct right {
    struct domain *data;
    uint64_t serial;
    int protection;
};

struct domain {
    LIST_ENTRY(domain) named;
    LIST_ENTRY(domain) sibling;
    int udi;
    int options;
    uint64_t serial;
    struct thread *thread;  /* NULL if it belongs to the process */
    struct context *parent; /* NULL if root made it */
    LIST_HEAD(, context) contexts;

    /* Under rob_lock. */
    LIST_HEAD(, region) regions;
    int key;     /* its own protection key, or 0 */
    int tag;     /* the key on its pages */
    bool closed; /* a vault whose pages are inaccessible */
    struct right rights[SDROB_MAX_RIGHTS];

    /* Under `lock`, if it belongs to the process. */
    pthread_mutex_t lock;
    struct tlsf heap;
    struct region *first_pool; /* in its context's mapping, or NULL */
    bool first_pool_used;
    size_t pool_size;
    size_t heap_size;
    size_t heap_limit;

    /* Under `lock`. A fault starts a new generation, and the last thread out empties the heap. */
    unsigned inside;
    _Atomic uint64_t generation;
    bool draining;
    pthread_cond_t drained;

    sdrob_entry_fn *entries;
    size_t entry_count;
    bool sealed;
    uint64_t syscalls[SYSCALL_COUNT / 64];
};

struct grant {
    char *address;
    size_t size;
    char *lent;
    struct region *copy; /* pku only */
};

struct cleanup {
    struct cleanup *older;
    void (*handler)(void *);
    void *arg;
};

/* One thread's use of an execution domain. Only that thread changes it. */
struct context {
    struct sdrob_checks checks;
    char *root_sp; /* while entered, root's stack is free below this */
    char *stack_top;
    const sdrob_gate_fn *gates;
    size_t gate_count;
    bool entered_inline; /* by sdrob_enter */
    unsigned ticks;      /* of the time limit, in this entry */
    struct region *stack;
    struct domain *domain;
    struct context *previous; /* while entered, the context that was current before */

    struct thread *thread;
    LIST_ENTRY(context) member;
    LIST_ENTRY(context) owned;
    LIST_HEAD(, domain) children;
    uint64_t generation;

    char *mapping;
    size_t mapping_size;
    struct region *shadow;
    bool guarded;
    TAILQ_ENTRY(context) guarded_link;

    /* Valid while `epoch` is the keys' epoch. */
    uint64_t epoch;
    uint32_t pkru_domain;
    uint32_t pkru_gate;
    unsigned keys;
    unsigned outer_keys;
    struct float_modes modes;

    bool has_recovery;
    struct registers recovery;
    char *frame_sp; /* the frame that sdrob_enter copied, and where to */
    char *frame_fp;
    ptrdiff_t frame_shift;
    bool frame_has_canary;
    char *snapshot;
    size_t snapshot_capacity;

    size_t grant_count;
    struct grant grants[SDROB_MAX_GRANTS];
    struct cleanup *cleanups;
    uint64_t locks;
};

struct thread {
    LIST_ENTRY(thread) link;
    struct rob_self *self;
    pid_t tid;
    LIST_HEAD(, context) contexts;
    struct context *cache[CACHED_CONTEXTS];
    struct context *spare; /* a destroyed domain, kept for the next */
    TAILQ_HEAD(, context) guarded;
    _Atomic unsigned held_keys;
    struct region *signal_stack;
    bool signal_stack_has_secrets;
    bool has_timer;
    timer_t timer;
    bool unwinding;
    long value; /* the second result of the last request */
    struct continuation continuation;
    struct sdrob_fault fault;
};

struct rob_self {
    volatile uint8_t syscall_selector; /* for Syscall User Dispatch: 1 blocks */
    volatile bool in_domain;           /* false in a gate */
    volatile bool attention;           /* ask the monitor before returning from a gate */
    bool keyed;
    uint32_t pkru_domain;
    uint32_t pkru_gate;
    uint32_t pkru_signal;
    struct context *volatile current; /* the innermost entered context, also during a gate */

    /* The last sdrob_run, if the next like it needs no checks and no set-up. */
    struct context *repeat;
    long (*repeat_function)(void *);
    int repeat_udi;

    int last_error;
    struct thread *thread;
};

extern __thread struct rob_self rob_self __attribute__((tls_model("initial-exec")));

static inline size_t round_up(size_t size, size_t unit) {
    return (size + unit - 1) & ~(unit - 1);
}

static inline void *as_pointer(long long value) {
    return (void *)value; // NOLINT(performance-no-int-to-ptr): it came through a register
}

static inline bool range_holds(const void *base, size_t length, const void *address, size_t size) {
    uintptr_t offset = (uintptr_t)address - (uintptr_t)base;
    return offset <= length && size <= length - offset;
}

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

static inline const struct callout *callout_of(const struct context *context) {
    return (const struct callout *)context->root_sp - 1;
}

/* start.c */

struct rob_config {
    enum sdrob_backend backend;
    bool strict;
    long time_limit_ms;
};
extern struct rob_config rob_config;
extern pthread_mutex_t rob_lock;
extern const struct sdrob_checks rob_root_checks;

/* Sets the text of sdrob_error_detail, and returns `error`. */
int rob_explain(int error, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Whether root can safely read the string, which a domain supplied. */
bool rob_is_static_text(const char *text);

/* memory.c */

struct recycler {
    size_t size;
    void *free;
};

/* Zeroed monitor memory. */
void *rob_object_new(struct recycler *recycler);
void rob_object_free(struct recycler *recycler, void *object);

/* Inaccessible, aligned to a granule and, unless `committed`, exempt from mlockall. */
char *rob_map(size_t size, bool committed);
bool rob_protect(void *base, size_t size, int protection, int key);
void rob_zero_pages(void *base, size_t size);

/* Gives the range the owner's protection. The monitor's ranges keep the one that they have. */
struct region *rob_region_add(struct domain *owner, char *base, size_t size, enum region_kind kind);
struct region *rob_region_map(struct domain *owner, size_t size, enum region_kind kind);
bool rob_region_move(struct region *region, struct domain *owner, enum region_kind kind);
void rob_region_forget(struct region *region);
void rob_region_unmap(struct region *region);

/* Under rob_lock: changes the protection of all the domain's memory, or of none. */
bool rob_retag(struct domain *domain, int tag, bool closed);

int rob_place_globals(int udi, void *address, size_t size);

/* access.c: reads only, so any code may call these. */

#define MAP_LEAF_BITS 16
#define MAP_LEAVES ((size_t)1 << (ADDRESS_BITS - GRANULE_BITS - MAP_LEAF_BITS))
typedef struct region *_Atomic region_slot;
extern region_slot *_Atomic rob_region_table[MAP_LEAVES];
extern region_slot rob_globals[SDROB_MAX_GLOBALS];

struct region *rob_region_of(const void *address);
int rob_rights_on(const struct domain *domain, const struct domain *data);
bool rob_can_write(const struct context *context, const void *address, size_t size);

/* stack.c */

bool rob_stack_create(struct context *context, size_t stack_size, size_t pool_size);
void rob_stack_destroy(struct context *context);
void rob_stack_scrub(struct context *context);
void rob_stack_set_checks(struct context *context);
bool rob_stack_guard(struct context *context);

/* heap.c */

extern struct domain rob_root_domain;

void *rob_heap_alloc(struct context *caller, int udi, size_t size, size_t alignment, bool zero);
void rob_heap_free(struct context *caller, int udi, void *address);
void *rob_heap_realloc(struct context *caller, void *address, size_t size);
void rob_heap_release(struct context *caller, void *address);
void rob_heap_empty(struct domain *domain);
void rob_heap_renew(struct domain *domain);
int rob_heap_merge(struct domain *parent, struct domain *child);

/* domain.c */

struct domain *rob_find(int udi);
int rob_find_context(int udi, struct context **context);
int rob_find_child(struct context *caller, int udi, struct context **child);
bool rob_is_entered(const struct context *context);
int rob_create(struct context *caller, int udi, int options);
int rob_init(struct context *caller, int udi, int options, const struct registers *recovery);
int rob_deinit(struct context *caller, int udi);
int rob_destroy(struct context *caller, int udi, int options);
void rob_context_reset(struct context *context);
void rob_context_destroy(struct context *context);
void rob_destroy_thread_domains(struct thread *thread);

/* policy.c */

int rob_set_right(struct domain *domain, struct domain *data, int protection);
int rob_dprotect(struct context *caller, int udi, int data_udi, int protection);
int rob_set_gates(int udi, const sdrob_gate_fn *gates, size_t count);
int rob_add_entry(struct context *caller, int udi, sdrob_entry_fn entry, size_t index);
int rob_seal(struct context *caller, int udi, size_t count);
bool rob_is_entry(const struct domain *domain, sdrob_entry_fn function);
int rob_allow_syscall(int udi, long number);
bool rob_syscall_allowed(const struct domain *domain, long number);

/* entry.c */

/* Makes the context current, with all that its code needs. */
int rob_admit(struct context *context);
void rob_leave(struct context *context, bool failed);
bool rob_needs_checks(const struct domain *domain);

/* Whether the current context must be rolled back at its next chance, and why. */
enum sdrob_cause rob_verdict(const struct context *context);
int rob_run(struct context *caller, int udi, long (*function)(void *), void *arg);

/* frame.c */

int rob_enter(struct context *caller, int udi, struct registers *registers);
bool rob_exit_from(struct registers *registers);

/* rollback.c */

_Noreturn void rob_roll_back(enum sdrob_cause cause, const void *address, const void *pc,
                             const void *fp, const char *reason);

/* Rolls back at the place where the domain called out. */
_Noreturn void rob_roll_back_caller(enum sdrob_cause cause, const char *reason);

/* cleanup.c */

int rob_cleanup_add(int udi, void (*handler)(void *), void *arg);
int rob_cleanup_remove(int udi, void (*handler)(void *), void *arg);
int rob_lock_take(struct context *caller, int lock);
int rob_lock_give(struct context *caller, int lock);

/* Drops the context's handlers, running them if `failed`, and releases its locks. */
void rob_release(struct context *context, bool failed);

/* grants.c */

int rob_grant(struct context *caller, int udi, void *address, size_t size);
bool rob_grants_valid(const struct context *context);
void rob_grants_lend(struct context *context);
bool rob_grants_intact(const struct context *context);
void rob_grants_revoke(struct context *context, bool lent);

/* keys.c: pku only */

/* Root's PKRU, or NO_PKRU on another back end. */
extern uint32_t rob_signal_pkru;
/* The key of memory that root alone may touch, and that of signal stacks. */
extern int rob_parking_key;
extern int rob_signal_key;

int rob_keys_start(long vault_keys);
void rob_keys_stop(void);
void rob_keys_add_thread(struct thread *thread);
void rob_keys_remove_thread(struct thread *thread);
void rob_keys_after_fork(void);
int rob_keys_acquire(struct context *context);
void rob_keys_release(struct context *context);
int rob_keys_refresh(struct context *context);
void rob_keys_select(const struct context *context);
bool rob_keys_repair(ucontext_t *frame, int key);

/* Under rob_lock. */
void rob_keys_invalidate(void);
void rob_keys_forget(struct domain *domain);
int rob_keys_idle_tag(const struct domain *domain);

/* thread.c */

int rob_threads_start(void);
int rob_thread_prepare(void);
int rob_thread_start_ticks(struct thread *thread);

/* signals.c */

void rob_signals_start(void);
void rob_signals_prepare_thread(void);
void rob_handle_signal(int number, siginfo_t *info, ucontext_t *frame, bool in_domain);

/* requests.c: called by switch.S */

long rob_serve_domain(long a, long b, long c, long d, long e, long request);
long rob_gate_outside_domain(void);
int rob_init_from(int udi, int options, const struct registers *registers);
int rob_enter_from(int udi, struct registers *registers);

#pragma GCC visibility pop

#endif
