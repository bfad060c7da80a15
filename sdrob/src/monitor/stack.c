#include "monitor/stack.h"

#include <assert.h>
#include <sys/mman.h>

#include "base/backend.h"
#include "base/regions.h"
#include "base/testing.h"

#define GUARD ((size_t)SDROB_GUARD_SIZE)

/* Room for errno, and for a nested sdrob_enter to read above its caller's frame. */
#define STACK_RESERVE 512

static_assert(GUARD % GRANULE == 0, "regions must not share granules");

bool rob_stack_guard(struct context *context, bool up) {
    int protection = up ? PROT_NONE : PROT_READ | PROT_WRITE;
    const struct region *pool = context->domain->first_pool;
    char *above_stack = context->stack->base + context->stack->size;
    bool done = rob_protect(context->mapping, GUARD, protection, rob_backend.parking_tag) &&
                rob_protect(above_stack, GUARD, protection, rob_backend.parking_tag) &&
                (pool == NULL ||
                 rob_protect(pool->base + pool->size, GUARD, protection, rob_backend.parking_tag));
    context->guarded = up && done;
    return done;
}

static void set_checks(struct context *context) {
    const struct region *stack = context->stack;
    const struct region *last = context->domain->first_pool ? context->domain->first_pool : stack;
    context->checks = rob_root_checks;
    if (needs_checks(context->domain) && defence_on("isolation")) {
        context->checks.low = (uintptr_t)stack->base;
        context->checks.size = (size_t)(last->base + last->size - stack->base);
        context->checks.stack_size = stack->size;
        context->checks.shadow = defence_on("shadow") ? context->shadow->base - stack->base : 0;
        context->checks.confined = defence_on("confinement");
    }
    bool trusted = (context->domain->options & SDROB_TRUSTED) || !rob_backend.isolates;
    context->checks.errno_slot = trusted ? &errno : (int *)(stack->base + stack->size) - 1;
}

bool rob_stack_create(struct context *context, size_t stack_size, size_t pool_size) {
    struct domain *domain = context->domain;
    size_t shadow_size = rob_backend.checks_code ? stack_size : 0;
    size_t size = GUARD + stack_size + GUARD + (pool_size ? pool_size + GUARD : 0) + shadow_size;
    char *mapping = rob_map(size, false);
    if (mapping == NULL)
        return false;
    context->mapping = mapping;
    context->mapping_size = size;
    if (!rob_protect(mapping, size, PROT_READ | PROT_WRITE, rob_backend.parking_tag))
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
        domain->pool_left = pool_size;
    }
    if (shadow_size != 0)
        context->shadow =
            rob_region_add(NULL, mapping + size - shadow_size, shadow_size, REGION_MONITOR);
    if (shadow_size != 0 && context->shadow == NULL)
        return false;
    set_checks(context);
    return true;
}

bool rob_stack_scrub(struct context *context) {
    if (!(context->domain->options & (SDROB_SCRUB | SDROB_ISOLATED_DOMAIN)) || !defence_on("scrub"))
        return false;
    rob_zero_pages(context->mapping, context->mapping_size);
    return true;
}

void rob_stack_destroy(struct context *context) {
    struct region *pool = context->domain->first_pool;
    char *end = context->mapping + context->mapping_size;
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
