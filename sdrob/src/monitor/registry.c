#include "monitor/registry.h"

#define BUCKETS 4096

/* Under rob_lock. */
static LIST_HEAD(, domain) names[BUCKETS];
static uint64_t last_serial;

void rob_name(struct domain *domain, int udi) {
    pthread_mutex_lock(&rob_lock);
    domain->udi = udi;
    domain->serial = ++last_serial;
    LIST_INSERT_HEAD(&names[(unsigned)udi % BUCKETS], domain, named);
    if (domain->parent != NULL)
        LIST_INSERT_HEAD(&domain->parent->children, domain, sibling);
    pthread_mutex_unlock(&rob_lock);
}

void rob_unname(struct domain *domain) {
    if (domain->udi == 0)
        return;
    pthread_mutex_lock(&rob_lock);
    LIST_REMOVE(domain, named);
    if (domain->parent != NULL)
        LIST_REMOVE(domain, sibling);
    domain->udi = 0;
    domain->serial = 0;
    for (size_t i = 0; i < SDROB_MAX_RIGHTS; i++)
        domain->rights[i].protection = 0;
    pthread_mutex_unlock(&rob_lock);
}

/* The thread's own domain hides one of the process's that another thread made later. */
struct domain *rob_find(int udi) {
    const struct context *context = cached_context(udi);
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

int rob_find_data(int udi, struct domain **data) {
    *data = rob_find(udi);
    if (*data == NULL)
        return SDROB_ERR_UNKNOWN_DOMAIN;
    return is_data(*data) ? SDROB_OK : SDROB_ERR_WRONG_KIND;
}

struct context *rob_context_in(const struct domain *domain) {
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
    *context = cached_context(udi);
    if (*context != NULL)
        return SDROB_OK;
    const struct domain *domain = rob_find(udi);
    if (domain != NULL && is_data(domain))
        return SDROB_ERR_WRONG_KIND;
    *context = domain != NULL ? rob_context_in(domain) : NULL;
    if (*context == NULL)
        return SDROB_ERR_UNKNOWN_DOMAIN;
    *cache_slot(udi) = *context;
    return SDROB_OK;
}
