/* What must happen before a domain's code runs, and after. */
#include "monitor.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

bool rob_needs_checks(const struct domain *domain) {
    return rob_config.backend == SDROB_BACKEND_SOFT && !(domain->options & SDROB_TRUSTED);
}

/* Without keys, a vault's pages are accessible while any thread is inside. */
static bool close_vault(struct domain *domain, bool closed) {
    if (!is_vault(domain) || rob_config.backend != SDROB_BACKEND_SOFT || !defence_on("vault"))
        return true;
    pthread_mutex_lock(&rob_lock);
    bool done = rob_retag(domain, 0, closed);
    pthread_mutex_unlock(&rob_lock);
    return done;
}

static bool counts_threads(const struct domain *domain) {
    return (domain->options & (SDROB_SHARED | SDROB_ISOLATED_DOMAIN)) != 0;
}

static bool count_in(struct domain *domain) {
    pthread_mutex_lock(&domain->lock);
    while (domain->draining)
        pthread_cond_wait(&domain->drained, &domain->lock);
    bool open = domain->inside != 0 || close_vault(domain, false);
    if (open)
        domain->inside++;
    pthread_mutex_unlock(&domain->lock);
    return open;
}

/* The signal makes peers stop at once; if it comes at a bad moment, their next tick does. */
static void alert_peers(struct context *context) {
    struct domain *domain = context->domain;
    struct context *peer;
    domain->generation++;
    domain->draining = true;
    LIST_FOREACH(peer, &domain->contexts, member) {
        if (peer != context && peer->thread->self->current != NULL) {
            peer->thread->self->attention = true;
            if (rob_config.backend != SDROB_BACKEND_OFF)
                tgkill(getpid(), peer->thread->tid, TICK_SIGNAL);
        }
    }
}

static void count_out(struct context *context, bool failed) {
    struct domain *domain = context->domain;
    pthread_mutex_lock(&domain->lock);
    if (failed && is_shared(domain) && context->generation == domain->generation)
        alert_peers(context);
    if (failed)
        context->generation = domain->generation;
    if (--domain->inside == 0) {
        if (!close_vault(domain, true))
            abort(); /* the vault would stay readable */
        if (domain->draining) {
            if (is_vault(domain))
                rob_heap_empty(domain); /* closed by now, and root never writes to it */
            else
                rob_heap_renew(domain);
            domain->draining = false;
            pthread_cond_broadcast(&domain->drained);
        }
    }
    /* Otherwise what the caller allocates next could vanish with the old heap. */
    while (failed && domain->draining)
        pthread_cond_wait(&domain->drained, &domain->lock);
    pthread_mutex_unlock(&domain->lock);
}

int rob_admit(struct context *context) {
    if (rob_is_entered(context))
        return SDROB_ERR_BUSY;
    if (context->thread->unwinding)
        return SDROB_ERR_STATE;
    if (context->grant_count != 0 && !rob_grants_valid(context)) {
        rob_grants_revoke(context, false);
        return SDROB_ERR_PERMISSION;
    }
    if (!context->guarded && !rob_stack_guard(context))
        return SDROB_ERR_NO_MEMORY;
    if (rob_self.keyed) {
        int result = rob_keys_acquire(context);
        if (result != SDROB_OK)
            return result;
    }
    if (counts_threads(context->domain) && !count_in(context->domain))
        return SDROB_ERR_NO_MEMORY;
    context->ticks = 0;
    context->previous = rob_self.current;
    atomic_signal_fence(memory_order_release);
    rob_self.current = context;
    if (rob_self.keyed) {
        rob_cpu_save_modes(&context->modes);
        rob_keys_select(context);
    }
    if (context->grant_count != 0)
        rob_grants_lend(context);
    return SDROB_OK;
}

/* A signal leaves the interrupted registers on the signal stack. */
static void wipe_traces(struct thread *thread) {
    if (thread->signal_stack_has_secrets) {
        rob_zero_pages(thread->signal_stack->base, thread->signal_stack->size);
        memset(&thread->continuation, 0, sizeof thread->continuation);
        thread->signal_stack_has_secrets = false;
    }
    rob_cpu_wipe();
}

void rob_leave(struct context *context, bool failed) {
    if (context->grant_count != 0)
        rob_grants_revoke(context, true);
    rob_self.current = context->previous;
    context->previous = NULL;
    context->entered_inline = false;
    if (is_vault(context->domain) && defence_on("wipe"))
        wipe_traces(context->thread);
    if (rob_self.keyed) {
        rob_cpu_load_modes(&context->modes);
        rob_keys_select(rob_self.current);
        rob_keys_release(context);
    }
    if (counts_threads(context->domain))
        count_out(context, failed);
}

enum sdrob_cause rob_verdict(const struct context *context) {
    if (context->generation != context->domain->generation)
        return SDROB_CAUSE_PEER;
    if (context->ticks > TICKS_PER_LIMIT)
        return SDROB_CAUSE_TIME_LIMIT;
    if (context->grant_count != 0 && !rob_grants_intact(context))
        return SDROB_CAUSE_STORE;
    return SDROB_CAUSE_NONE;
}

/* Runs in the domain: a rollback needs an entry to return from. */
static long hear_verdict(void *unused) {
    (void)unused;
    return rob_ask_monitor(0, 0, 0, 0, 0, OP_ATTEND);
}

static bool is_repeatable(const struct context *caller, const struct context *context) {
    return caller == NULL && !rob_self.keyed && !counts_threads(context->domain);
}

int rob_run(struct context *caller, int udi, long (*function)(void *), void *arg) {
    struct context *context;
    int result = rob_find_child(caller, udi, &context);
    if (result != SDROB_OK)
        return result;
    if (!rob_is_entry(context->domain, function))
        return SDROB_ERR_ENTRY;
    result = rob_admit(context);
    if (result != SDROB_OK)
        return result;
    if (is_repeatable(caller, context)) {
        rob_self.repeat = context;
        rob_self.repeat_udi = udi;
        rob_self.repeat_function = function;
    }
    bool doomed = rob_verdict(context) != SDROB_CAUSE_NONE;
    struct outcome outcome = rob_switch_in(context, doomed ? hear_verdict : function, arg);
    if (outcome.failed == 0 && rob_verdict(context) != SDROB_CAUSE_NONE)
        outcome.failed = rob_switch_in(context, hear_verdict, NULL).failed;
    if (outcome.failed != 0)
        return (int)outcome.failed;
    rob_leave(context, false);
    context->thread->value = outcome.value;
    return SDROB_OK;
}
