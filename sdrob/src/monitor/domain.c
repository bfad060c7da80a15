#include "monitor/domain.h"

#include "base/backend.h"
#include "base/hooks.h"
#include "base/regions.h"
#include "base/testing.h"
#include "monitor/registry.h"
#include "monitor/stack.h"

static struct recycler domains = {.size = sizeof(struct domain), .extra = &rob_hooks.domain_extra};
static struct recycler contexts = {.size = sizeof(struct context),
                                   .extra = &rob_hooks.context_extra};

struct domain *rob_domain_new(struct context *parent, int options) {
    struct domain *domain = rob_object_new(&domains);
    if (domain == NULL)
        return NULL;
    domain->options = options;
    domain->parent = parent;
    domain->thread = is_data(domain) || is_shared(domain) ? NULL : rob_self.thread;
    domain->closed = is_vault(domain) && rob_backend.isolates && defence_on("vault");
    BACKEND(add_domain, domain);
    return domain;
}

/* The back end comes last: until then the pages carry the domain's key. */
void rob_domain_free(struct domain *domain) {
    rob_unname(domain);
    HOOK(domain_ends, domain);
    while (!LIST_EMPTY(&domain->regions))
        rob_region_unmap(LIST_FIRST(&domain->regions));
    BACKEND(remove_domain, domain);
    rob_object_free(&domains, domain);
}

void rob_context_free(struct context *context) {
    struct domain *domain = context->domain;
    uncache(context);
    pthread_mutex_lock(&rob_lock);
    LIST_REMOVE(context, member);
    pthread_mutex_unlock(&rob_lock);
    LIST_REMOVE(context, owned);
    rob_stack_destroy(context);
    rob_object_free(&contexts, context);
    if (LIST_EMPTY(&domain->contexts))
        rob_domain_free(domain);
}

struct context *rob_context_new(struct domain *domain, size_t stack_size, size_t pool_size) {
    struct context *context = rob_object_new(&contexts);
    if (context == NULL) {
        if (LIST_EMPTY(&domain->contexts))
            rob_domain_free(domain);
        return NULL;
    }
    context->domain = domain;
    context->thread = rob_self.thread;
    LIST_INSERT_HEAD(&context->thread->contexts, context, owned);
    pthread_mutex_lock(&rob_lock);
    LIST_INSERT_HEAD(&domain->contexts, context, member);
    pthread_mutex_unlock(&rob_lock);
    if (rob_stack_create(context, stack_size, pool_size))
        return context;
    rob_context_free(context);
    return NULL;
}
