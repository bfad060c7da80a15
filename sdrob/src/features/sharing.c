#include "features/sharing.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/backend.h"
#include "base/regions.h"
#include "base/testing.h"
#include "features/heap.h"
#include "features/placing.h"
#include "monitor/ticks.h"

/* Without keys, a vault's pages are accessible while any thread is inside. */
static bool close_vault(struct domain *domain, bool closed) {
    if (!is_vault(domain) || !rob_backend.checks_code || !defence_on("vault"))
        return true;
    pthread_mutex_lock(&rob_lock);
    bool done = rob_retag(domain, 0, closed);
    pthread_mutex_unlock(&rob_lock);
    return done;
}

static bool counts_threads(const struct domain *domain) {
    return (domain->options & (SDROB_SHARED | SDROB_ISOLATED_DOMAIN)) != 0;
}

bool rob_count_in(struct domain *domain) {
    if (!counts_threads(domain))
        return true;
    pthread_mutex_lock(&domain_extras(domain)->lock);
    while (domain_extras(domain)->draining)
        pthread_cond_wait(&domain_extras(domain)->drained, &domain_extras(domain)->lock);
    bool open = domain_extras(domain)->inside != 0 || close_vault(domain, false);
    if (open)
        domain_extras(domain)->inside++;
    pthread_mutex_unlock(&domain_extras(domain)->lock);
    return open;
}

/* The signal makes peers stop at once; if it comes at a bad moment, their next tick does. */
static void alert_peers(struct context *context) {
    struct domain *domain = context->domain;
    struct context *peer;
    domain_extras(domain)->generation++;
    domain_extras(domain)->draining = true;
    pthread_mutex_lock(&rob_lock);
    LIST_FOREACH(peer, &domain->contexts, member) {
        if (peer != context && peer->thread->self->current != NULL) {
            peer->thread->self->attention = true;
            if (rob_backend.isolates)
                tgkill(getpid(), peer->thread->tid, rob_tick_signal);
        }
    }
    pthread_mutex_unlock(&rob_lock);
}

void rob_count_out(struct context *context, bool failed) {
    struct domain *domain = context->domain;
    if (!counts_threads(domain))
        return;
    pthread_mutex_lock(&domain_extras(domain)->lock);
    if (failed && is_shared(domain) &&
        context_extras(context)->generation == domain_extras(domain)->generation)
        alert_peers(context);
    if (failed)
        context_extras(context)->generation = domain_extras(domain)->generation;
    if (--domain_extras(domain)->inside == 0) {
        if (!close_vault(domain, true))
            abort(); /* the vault would stay readable */
        if (domain_extras(domain)->draining) {
            rob_placed_restore(domain, false);
            if (is_vault(domain))
                rob_heap_empty(domain); /* closed by now, and root never writes to it */
            else
                rob_heap_renew(domain);
            domain_extras(domain)->draining = false;
            pthread_cond_broadcast(&domain_extras(domain)->drained);
        }
    }
    /* Otherwise what the caller allocates next could vanish with the old heap. */
    while (failed && domain_extras(domain)->draining)
        pthread_cond_wait(&domain_extras(domain)->drained, &domain_extras(domain)->lock);
    pthread_mutex_unlock(&domain_extras(domain)->lock);
}
