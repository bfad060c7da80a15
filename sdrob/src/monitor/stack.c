/* A context's mapping: guard, stack, guard, first pool, guard, shadow stack.
 *
 * Guards split it into six kernel mappings, and a process may have only 65,530. So they are put up
 * on entry, and when many are up, those of an idle context are taken down. */
#include "monitor.h"

#include <assert.h>
#include <errno.h>
#include <sys/mman.h>

#define GUARD ((size_t)SDROB_GUARD_SIZE)
#define MOST_GUARDED 2048

/* Room for errno, and for a nested sdrob_enter to read above its caller's frame. */
#define STACK_RESERVE 512

static_assert(GUARD % GRANULE == 0, "regions must not share granules");

static atomic_uint guarded_count;

static bool protect_guards(const struct context *context, int protection) {
    const struct region *pool = context->domain->first_pool;
    char *above_stack = context->stack->base + context->stack->size;
    return rob_protect(context->mapping, GUARD, protection, rob_parking_key) &&
           rob_protect(above_stack, GUARD, protection, rob_parking_key) &&
           (pool == NULL ||
            rob_protect(pool->base + pool->size, GUARD, protection, rob_parking_key));
}

static void mark_unguarded(struct context *context) {
    TAILQ_REMOVE(&context->thread->guarded, context, guarded_link);
    context->guarded = false;
    guarded_count--;
    if (rob_self.repeat == context)
        rob_self.repeat = NULL;
}

static void unguard_oldest(struct thread *thread) {
    struct context *context;
    TAILQ_FOREACH(context, &thread->guarded, guarded_link) {
        if (!rob_is_entered(context)) {
            mark_unguarded(context);
            protect_guards(context, PROT_READ | PROT_WRITE);
            return;
        }
    }
}

bool rob_stack_guard(struct context *context) {
    if (guarded_count >= MOST_GUARDED)
        unguard_oldest(context->thread);
    if (!protect_guards(context, PROT_NONE))
        return false;
    TAILQ_INSERT_TAIL(&context->thread->guarded, context, guarded_link);
    context->guarded = true;
    guarded_count++;
    return true;
}

bool rob_stack_create(struct context *context, size_t stack_size, size_t pool_size) {
    struct domain *domain = context->domain;
    size_t shadow_size = rob_config.backend == SDROB_BACKEND_SOFT ? stack_size : 0;
    size_t size = GUARD + stack_size + GUARD + (pool_size ? pool_size + GUARD : 0) + shadow_size;
    char *mapping = rob_map(size, false);
    if (mapping == NULL)
        return false;
    context->mapping = mapping;
    context->mapping_size = size;
    if (!rob_protect(mapping, size, PROT_READ | PROT_WRITE, rob_parking_key))
        return false;

    char *stack = mapping + GUARD;
    context->stack_top = stack + stack_size - STACK_RESERVE;
    /* The kernel joins the parts of a mapping again only if it had a page before it was split. */
    *(volatile char *)context->stack_top = 0;
    context->stack = rob_region_add(domain, stack, stack_size, REGION_STACK);
    if (context->stack == NULL)
        return false;
    if (pool_size != 0) {
        domain->first_pool =
            rob_region_add(domain, stack + stack_size + GUARD, pool_size, REGION_POOL);
        if (domain->first_pool == NULL)
            return false;
    }
    if (shadow_size != 0)
        context->shadow =
            rob_region_add(NULL, mapping + size - shadow_size, shadow_size, REGION_MONITOR);
    return shadow_size == 0 || context->shadow != NULL;
}

void rob_stack_set_checks(struct context *context) {
    const struct region *stack = context->stack;
    const struct region *last = context->domain->first_pool ? context->domain->first_pool : stack;
    context->checks = rob_root_checks;
    if (rob_needs_checks(context->domain) && defence_on("isolation")) {
        context->checks.low = (uintptr_t)stack->base;
        context->checks.size = (size_t)(last->base + last->size - stack->base);
        context->checks.stack_size = stack->size;
        context->checks.shadow = defence_on("shadow") ? context->shadow->base - stack->base : 0;
        context->checks.confined = defence_on("confinement");
    }
    bool trusted = context->domain->options & SDROB_TRUSTED;
    context->checks.errno_slot = trusted ? &errno : (int *)(stack->base + stack->size) - 1;
}

void rob_stack_scrub(struct context *context) {
    if (!defence_on("scrub"))
        return;
    rob_zero_pages(context->mapping, context->mapping_size);
    context->domain->first_pool_used = false;
}

/* Also undoes a rob_stack_create that failed. A first pool that was merged stays mapped. */
void rob_stack_destroy(struct context *context) {
    struct region *pool = context->domain->first_pool;
    char *end = context->mapping + context->mapping_size;
    if (context->guarded)
        mark_unguarded(context);
    if (context->stack != NULL)
        rob_region_forget(context->stack);
    if (context->shadow != NULL)
        rob_region_forget(context->shadow);
    if (pool != NULL && pool->owner != context->domain) {
        munmap(pool->base + pool->size, (size_t)(end - (pool->base + pool->size)));
        end = pool->base;
    } else if (pool != NULL) {
        rob_region_forget(pool);
    }
    context->domain->first_pool = NULL;
    if (context->mapping != NULL && munmap(context->mapping, (size_t)(end - context->mapping)) != 0)
        rob_zero_pages(context->mapping, (size_t)(end - context->mapping));
}
