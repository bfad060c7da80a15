/* The life cycle of domains, and finding them by index. */
#include "monitor.h"

#include <stdlib.h>
#include <string.h>

#define BUCKETS 4096
/* Each level takes some of root's stack, where an overflow would be fatal. */
#define DEEPEST_NESTING 32
#define DEFAULTS (SDROB_NONISOLATED_DOMAIN | SDROB_RETURN_TO_CURRENT)
#define ROOT_ONLY (SDROB_SHARED | SDROB_NO_TIME_LIMIT | SDROB_TRUSTED)
#define DATA_OPTIONS (SDROB_DATA_DOMAIN | SDROB_SCRUB | SDROB_SHARED | DEFAULTS)
#define EXECUTION_OPTIONS                                                                          \
    (SDROB_EXECUTION_DOMAIN | SDROB_ISOLATED_DOMAIN | SDROB_RETURN_TO_PARENT | SDROB_SCRUB |       \
     ROOT_ONLY | DEFAULTS)

static struct recycler domains = {.size = sizeof(struct domain)};
static struct recycler contexts = {.size = sizeof(struct context)};

/* Under rob_lock. */
static LIST_HEAD(, domain) names[BUCKETS];
static uint64_t last_serial;

/* Held while a domain of the process is made or loses a thread, so that one index is one domain. */
static pthread_mutex_t membership_lock = PTHREAD_MUTEX_INITIALIZER;

static struct context **cache_slot(struct thread *thread, int udi) {
    return &thread->cache[(unsigned)udi % CACHED_CONTEXTS];
}

static struct context *cached(int udi) {
    struct context *context = rob_self.thread != NULL ? *cache_slot(rob_self.thread, udi) : NULL;
    return context != NULL && context->domain->udi == udi ? context : NULL;
}

/* The thread's own domain hides one of the process's that another thread made later. */
struct domain *rob_find(int udi) {
    const struct context *context = cached(udi);
    if (context != NULL)
        return context->domain;
    struct domain *found = NULL;
    struct domain *domain;
    pthread_mutex_lock(&rob_lock);
    LIST_FOREACH(domain, &names[(unsigned)udi % BUCKETS], named) {
        if (domain->udi == udi && (domain->thread ? domain->thread == rob_self.thread : !found))
            found = domain;
    }
    pthread_mutex_unlock(&rob_lock);
    return found;
}

static struct context *context_in(const struct domain *domain) {
    struct context *context;
    pthread_mutex_lock(&rob_lock);
    LIST_FOREACH(context, &domain->contexts, member) {
        if (context->thread == rob_self.thread)
            break;
    }
    pthread_mutex_unlock(&rob_lock);
    return context;
}

int rob_find_context(int udi, struct context **context) {
    *context = cached(udi);
    if (*context != NULL)
        return SDROB_OK;
    const struct domain *domain = rob_find(udi);
    if (domain != NULL && is_data(domain))
        return SDROB_ERR_WRONG_KIND;
    *context = domain != NULL ? context_in(domain) : NULL;
    if (*context == NULL)
        return SDROB_ERR_UNKNOWN_DOMAIN;
    *cache_slot(rob_self.thread, udi) = *context;
    return SDROB_OK;
}

int rob_find_child(struct context *caller, int udi, struct context **child) {
    int result = rob_find_context(udi, child);
    if (result == SDROB_OK && (*child)->domain->parent != caller)
        return SDROB_ERR_PERMISSION;
    return result;
}

bool rob_is_entered(const struct context *context) {
    for (const struct context *entered = rob_self.current; entered; entered = entered->previous)
        if (entered == context)
            return true;
    return false;
}

static size_t size_setting(enum sdrob_setting setting) {
    return round_up((size_t)sdrob_get(setting), GRANULE);
}

static size_t pool_size(void) {
    size_t size = size_setting(SDROB_SET_HEAP_SIZE);
    size_t limit = size_setting(SDROB_SET_HEAP_LIMIT);
    return size < limit ? size : limit;
}

static struct domain *new_domain(struct context *parent, int options) {
    struct domain *domain = rob_object_new(&domains);
    if (domain == NULL)
        return NULL;
    domain->options = options;
    domain->parent = parent;
    domain->thread = is_data(domain) || is_shared(domain) ? NULL : rob_self.thread;
    domain->pool_size = pool_size();
    domain->tag = rob_keys_idle_tag(domain);
    domain->closed =
        is_vault(domain) && rob_config.backend != SDROB_BACKEND_OFF && defence_on("vault");
    pthread_mutex_init(&domain->lock, NULL);
    pthread_cond_init(&domain->drained, NULL);
    return domain;
}

static void name(struct domain *domain, int udi) {
    bool unlimited = is_data(domain) && domain->parent == NULL;
    domain->heap_limit = unlimited ? SIZE_MAX : size_setting(SDROB_SET_HEAP_LIMIT);
    pthread_mutex_lock(&rob_lock);
    domain->udi = udi;
    domain->serial = ++last_serial;
    LIST_INSERT_HEAD(&names[(unsigned)udi % BUCKETS], domain, named);
    if (domain->parent != NULL)
        LIST_INSERT_HEAD(&domain->parent->children, domain, sibling);
    pthread_mutex_unlock(&rob_lock);
}

static void unname(struct domain *domain) {
    if (domain->udi == 0)
        return;
    pthread_mutex_lock(&rob_lock);
    LIST_REMOVE(domain, named);
    if (domain->parent != NULL)
        LIST_REMOVE(domain, sibling);
    domain->udi = 0;
    domain->serial = 0;
    memset(domain->rights, 0, sizeof domain->rights);
    pthread_mutex_unlock(&rob_lock);
}

/* The key is given up last: until then the pages carry it. */
static void free_domain(struct domain *domain) {
    unname(domain);
    while (!LIST_EMPTY(&domain->regions))
        rob_region_unmap(LIST_FIRST(&domain->regions));
    pthread_mutex_lock(&rob_lock);
    rob_keys_forget(domain);
    pthread_mutex_unlock(&rob_lock);
    free(domain->heap.pools);
    free(domain->entries);
    pthread_mutex_destroy(&domain->lock);
    pthread_cond_destroy(&domain->drained);
    rob_object_free(&domains, domain);
}

static void free_context(struct context *context) {
    struct domain *domain = context->domain;
    pthread_mutex_lock(&domain->lock);
    pthread_mutex_lock(&rob_lock);
    LIST_REMOVE(context, member);
    pthread_mutex_unlock(&rob_lock);
    pthread_mutex_unlock(&domain->lock);
    LIST_REMOVE(context, owned);
    rob_stack_destroy(context);
    free(context->snapshot);
    rob_object_free(&contexts, context);
    if (LIST_EMPTY(&domain->contexts))
        free_domain(domain);
}

/* After a failure, a domain that has no other context is gone too. */
static int add_context(struct domain *domain) {
    struct context *context = rob_object_new(&contexts);
    if (context == NULL) {
        if (LIST_EMPTY(&domain->contexts))
            free_domain(domain);
        return SDROB_ERR_NO_MEMORY;
    }
    context->domain = domain;
    context->thread = rob_self.thread;
    LIST_INSERT_HEAD(&context->thread->contexts, context, owned);
    pthread_mutex_lock(&domain->lock);
    pthread_mutex_lock(&rob_lock);
    context->generation = domain->generation;
    LIST_INSERT_HEAD(&domain->contexts, context, member);
    pthread_mutex_unlock(&rob_lock);
    pthread_mutex_unlock(&domain->lock);
    if (!rob_stack_create(context, size_setting(SDROB_SET_STACK_SIZE),
                          is_shared(domain) ? 0 : domain->pool_size)) {
        free_context(context);
        return SDROB_ERR_NO_MEMORY;
    }
    rob_stack_set_checks(context);
    return SDROB_OK;
}

static struct domain *take_spare(const struct context *caller, int options) {
    struct context *spare = rob_self.thread->spare;
    if (spare == NULL || caller != NULL || spare->domain->options != options ||
        spare->stack->size != size_setting(SDROB_SET_STACK_SIZE) ||
        spare->domain->pool_size != pool_size())
        return NULL;
    rob_self.thread->spare = NULL;
    return spare->domain;
}

static int create_execution(struct context *caller, int udi, int options) {
    struct domain *domain = take_spare(caller, options);
    if (domain == NULL) {
        domain = new_domain(caller, options);
        if (domain == NULL || add_context(domain) != SDROB_OK)
            return SDROB_ERR_NO_MEMORY;
    }
    name(domain, udi);
    return SDROB_OK;
}

static int create_data(struct context *caller, int udi, int options) {
    struct domain *data = new_domain(caller, options);
    if (data == NULL)
        return SDROB_ERR_NO_MEMORY;
    name(data, udi);
    int result = SDROB_OK;
    if (caller != NULL)
        result = rob_set_right(caller->domain, data, SDROB_READ_ENABLE | SDROB_WRITE_ENABLE);
    if (result != SDROB_OK)
        free_domain(data);
    return result;
}

static int create(struct context *caller, int udi, int options) {
    struct domain *domain = rob_find(udi);
    if (domain == NULL)
        return (options & SDROB_DATA_DOMAIN ? create_data : create_execution)(caller, udi, options);
    if (!is_data(domain) && is_shared(domain) && domain->options == options && !context_in(domain))
        return add_context(domain);
    return SDROB_ERR_EXISTS;
}

static bool has_both(int options, int one, int other) {
    return (options & one) && (options & other);
}

static int check_options(const struct context *caller, int udi, int options) {
    int allowed = options & SDROB_DATA_DOMAIN ? DATA_OPTIONS : EXECUTION_OPTIONS;
    if (udi <= 0 || !(options & (SDROB_DATA_DOMAIN | SDROB_EXECUTION_DOMAIN)) ||
        (options & ~allowed) ||
        has_both(options, SDROB_ISOLATED_DOMAIN, SDROB_NONISOLATED_DOMAIN) ||
        has_both(options, SDROB_RETURN_TO_PARENT, SDROB_RETURN_TO_CURRENT))
        return SDROB_ERR_INVALID;
    if (caller == NULL)
        return options & SDROB_RETURN_TO_PARENT ? SDROB_ERR_INVALID : SDROB_OK;
    /* A vault's child could read the vault on one back end and not on the other. */
    if ((options & ROOT_ONLY) ||
        (caller->domain->options & (SDROB_ISOLATED_DOMAIN | SDROB_TRUSTED)))
        return SDROB_ERR_PERMISSION;
    int depth = 0;
    for (; caller != NULL; caller = caller->domain->parent)
        depth++;
    return depth < DEEPEST_NESTING ? SDROB_OK : SDROB_ERR_TOO_MANY;
}

int rob_create(struct context *caller, int udi, int options) {
    int result = check_options(caller, udi, options);
    if (result == SDROB_OK)
        result = sdrob_start();
    if (result == SDROB_OK && (options & SDROB_EXECUTION_DOMAIN))
        result = rob_thread_prepare();
    if (result == SDROB_OK && has_both(options, SDROB_EXECUTION_DOMAIN, SDROB_SHARED))
        result = rob_thread_start_ticks(rob_self.thread);
    if (result != SDROB_OK)
        return result;
    if (rob_self.thread != NULL && rob_self.thread->unwinding)
        return SDROB_ERR_STATE;
    if (!(options & (SDROB_DATA_DOMAIN | SDROB_SHARED)))
        return create(caller, udi, options & ~DEFAULTS);
    pthread_mutex_lock(&membership_lock);
    result = create(caller, udi, options & ~DEFAULTS);
    pthread_mutex_unlock(&membership_lock);
    return result;
}

int rob_init(struct context *caller, int udi, int options, const struct registers *recovery) {
    int result = rob_create(caller, udi, options);
    if ((options & SDROB_DATA_DOMAIN) || (result != SDROB_OK && result != SDROB_ERR_EXISTS))
        return result;
    struct context *context;
    if (rob_find_child(caller, udi, &context) != SDROB_OK || context->has_recovery ||
        context->domain->options != (options & ~DEFAULTS) || rob_is_entered(context))
        return SDROB_ERR_EXISTS;
    context->recovery = *recovery;
    context->has_recovery = true;
    return SDROB_OK;
}

int rob_deinit(struct context *caller, int udi) {
    struct context *context;
    int result = rob_find_child(caller, udi, &context);
    if (result != SDROB_OK)
        return result;
    if (rob_is_entered(context))
        return SDROB_ERR_BUSY;
    if (!context->has_recovery)
        return SDROB_ERR_NO_RECOVERY;
    context->has_recovery = false;
    return SDROB_OK;
}

static void destroy_children(struct context *context) {
    while (!LIST_EMPTY(&context->children)) {
        struct domain *child = LIST_FIRST(&context->children);
        if (is_data(child))
            free_domain(child);
        else
            rob_context_destroy(LIST_FIRST(&child->contexts));
    }
}

/* A shared heap is not this context's to empty: see rob_leave. */
void rob_context_reset(struct context *context) {
    rob_release(context, false);
    rob_grants_revoke(context, false);
    destroy_children(context);
    if (!is_shared(context->domain))
        rob_heap_empty(context->domain);
    if (context->domain->options & (SDROB_SCRUB | SDROB_ISOLATED_DOMAIN))
        rob_stack_scrub(context);
}

static bool is_reusable(const struct domain *domain) {
    return domain->parent == NULL && !is_vault(domain) && !is_shared(domain) &&
           domain->first_pool->owner == domain;
}

static void keep_as_spare(struct context *context) {
    struct domain *domain = context->domain;
    rob_context_reset(context);
    unname(domain);
    domain->sealed = false;
    domain->entry_count = 0;
    memset(domain->syscalls, 0, sizeof domain->syscalls);
    context->gates = NULL;
    context->gate_count = 0;
    context->has_recovery = false;
    context->epoch = 0;
    if (context->thread->spare != NULL)
        free_context(context->thread->spare);
    context->thread->spare = context;
}

void rob_context_destroy(struct context *context) {
    struct context **slot = cache_slot(context->thread, context->domain->udi);
    if (*slot == context)
        *slot = NULL;
    if (rob_self.repeat == context)
        rob_self.repeat = NULL;
    if (is_reusable(context->domain)) {
        keep_as_spare(context);
        return;
    }
    rob_release(context, false);
    rob_grants_revoke(context, false);
    destroy_children(context);
    bool shared = is_shared(context->domain);
    if (shared)
        pthread_mutex_lock(&membership_lock);
    free_context(context);
    if (shared)
        pthread_mutex_unlock(&membership_lock);
}

static int destroy_data(const struct context *caller, int udi, int options) {
    int result = SDROB_OK;
    pthread_mutex_lock(&membership_lock);
    struct domain *data = rob_find(udi);
    if (data == NULL || !is_data(data))
        result = SDROB_ERR_UNKNOWN_DOMAIN;
    else if (data->parent != caller)
        result = SDROB_ERR_PERMISSION;
    else if (options == SDROB_HEAP_MERGE)
        result = SDROB_ERR_WRONG_KIND;
    else
        free_domain(data);
    pthread_mutex_unlock(&membership_lock);
    return result;
}

int rob_destroy(struct context *caller, int udi, int options) {
    if (options != SDROB_NO_HEAP_MERGE && options != SDROB_HEAP_MERGE)
        return SDROB_ERR_INVALID;
    if (rob_self.thread != NULL && rob_self.thread->unwinding)
        return SDROB_ERR_STATE;
    struct context *context;
    int result = rob_find_child(caller, udi, &context);
    if (result == SDROB_ERR_WRONG_KIND)
        return destroy_data(caller, udi, options);
    if (result != SDROB_OK)
        return result;
    if (rob_is_entered(context))
        return SDROB_ERR_BUSY;
    if (options == SDROB_HEAP_MERGE) {
        if (is_vault(context->domain) || is_shared(context->domain))
            return SDROB_ERR_PERMISSION;
        result = rob_heap_merge(caller ? caller->domain : &rob_root_domain, context->domain);
        if (result == SDROB_ERR_NO_MEMORY)
            return result;
    }
    rob_context_destroy(context);
    return result;
}

void rob_destroy_thread_domains(struct thread *thread) {
    while (!LIST_EMPTY(&thread->contexts)) {
        struct context *context = LIST_FIRST(&thread->contexts);
        if (context == thread->spare) {
            thread->spare = NULL;
            free_context(context);
        } else {
            rob_context_destroy(context);
        }
    }
}
