/* What a domain may use: data domains, gates, entry points and system calls. */
#include "monitor.h"

#include <stdlib.h>
#include <sys/syscall.h>

static struct right *slot_for(struct domain *domain, const struct domain *data) {
    struct right *unused = NULL;
    for (size_t i = 0; i < SDROB_MAX_RIGHTS; i++) {
        struct right *right = &domain->rights[i];
        if (!right_is_live(right))
            unused = right;
        else if (right->data == data)
            return right;
    }
    return unused;
}

static int store_right(struct domain *domain, struct domain *data, int protection) {
    pthread_mutex_lock(&rob_lock);
    struct right *right = slot_for(domain, data);
    if (right != NULL) {
        right->protection = 0;
        right->data = data;
        right->serial = data->serial;
        atomic_thread_fence(memory_order_release);
        right->protection = protection;
        rob_keys_invalidate();
    }
    pthread_mutex_unlock(&rob_lock);
    return right != NULL || protection == 0 ? SDROB_OK : SDROB_ERR_TOO_MANY;
}

int rob_set_right(struct domain *domain, struct domain *data, int protection) {
    int before = rob_rights_on(domain, data);
    int result = store_right(domain, data, protection);
    struct context *current = rob_self.current;
    if (result == SDROB_OK && rob_self.keyed && current != NULL && current->domain == domain) {
        result = rob_keys_refresh(current);
        if (result != SDROB_OK)
            store_right(domain, data, before);
    }
    return result;
}

int rob_dprotect(struct context *caller, int udi, int data_udi, int protection) {
    if (protection & ~(SDROB_READ_ENABLE | SDROB_WRITE_ENABLE))
        return SDROB_ERR_INVALID;
    if (protection != 0)
        protection |= SDROB_READ_ENABLE;
    struct context *child;
    int result = rob_find_child(caller, udi, &child);
    if (result != SDROB_OK)
        return result;
    struct domain *data = rob_find(data_udi);
    if (data == NULL)
        return SDROB_ERR_UNKNOWN_DOMAIN;
    if (!is_data(data))
        return SDROB_ERR_WRONG_KIND;
    if (caller != NULL && (protection & ~rob_rights_on(caller->domain, data)))
        return SDROB_ERR_PERMISSION;
    if (child != rob_self.current && rob_is_entered(child))
        return SDROB_ERR_BUSY;
    return rob_set_right(child->domain, data, protection);
}

int rob_set_gates(int udi, const sdrob_gate_fn *gates, size_t count) {
    struct context *context;
    int result = rob_find_context(udi, &context);
    if (result != SDROB_OK)
        return result;
    for (size_t i = 0; i < count; i++)
        if (gates == NULL || gates[i] == NULL)
            return SDROB_ERR_INVALID;
    context->gates = gates;
    context->gate_count = count;
    return SDROB_OK;
}

/* The table comes one entry at a time, so that the monitor follows no pointer of the caller's. */
int rob_add_entry(struct context *caller, int udi, sdrob_entry_fn entry, size_t index) {
    struct context *child;
    int result = rob_find_child(caller, udi, &child);
    if (result != SDROB_OK)
        return result;
    struct domain *domain = child->domain;
    pthread_mutex_lock(&domain->lock);
    if (domain->sealed) {
        result = SDROB_ERR_EXISTS;
    } else if (entry == NULL || index > domain->entry_count) {
        result = SDROB_ERR_INVALID;
    } else if (index >= SDROB_MAX_ENTRIES) {
        result = SDROB_ERR_TOO_MANY;
    } else {
        sdrob_entry_fn *entries = reallocarray(domain->entries, index + 1, sizeof *entries);
        if (entries != NULL) {
            entries[index] = entry;
            domain->entries = entries;
            domain->entry_count = index + 1;
        } else {
            result = SDROB_ERR_NO_MEMORY;
        }
    }
    pthread_mutex_unlock(&domain->lock);
    return result;
}

int rob_seal(struct context *caller, int udi, size_t count) {
    struct context *child;
    int result = rob_find_child(caller, udi, &child);
    if (result != SDROB_OK)
        return result;
    struct domain *domain = child->domain;
    pthread_mutex_lock(&domain->lock);
    if (domain->sealed)
        result = SDROB_ERR_EXISTS;
    else if (count == 0 || count != domain->entry_count)
        result = SDROB_ERR_INVALID;
    else
        domain->sealed = true;
    pthread_mutex_unlock(&domain->lock);
    rob_self.repeat = NULL;
    return result;
}

bool rob_is_entry(const struct domain *domain, sdrob_entry_fn function) {
    if (!domain->sealed || !defence_on("entries"))
        return true;
    for (size_t i = 0; i < domain->entry_count; i++)
        if (domain->entries[i] == function)
            return true;
    return false;
}

/* These change the state that the filter relies on, or cannot be made from a signal handler. */
static bool undoes_filter(long number) {
    static const long refused[] = {
        SYS_rt_sigreturn, SYS_rt_sigaction, SYS_rt_sigprocmask, SYS_sigaltstack, SYS_clone,
        SYS_clone3,       SYS_fork,         SYS_vfork,          SYS_prctl,       SYS_arch_prctl,
        SYS_modify_ldt,   SYS_rseq,         SYS_pkey_alloc,     SYS_pkey_free,   SYS_pkey_mprotect,
    };
    for (size_t i = 0; i < sizeof refused / sizeof refused[0]; i++)
        if (refused[i] == number)
            return true;
    return false;
}

int rob_allow_syscall(int udi, long number) {
    struct context *context;
    int result = rob_find_context(udi, &context);
    if (result != SDROB_OK)
        return result;
    if (number < 0 || number >= SYSCALL_COUNT)
        return SDROB_ERR_INVALID;
    if (undoes_filter(number))
        return SDROB_ERR_PERMISSION;
    pthread_mutex_lock(&rob_lock);
    context->domain->syscalls[number / 64] |= UINT64_C(1) << (number % 64);
    pthread_mutex_unlock(&rob_lock);
    return SDROB_OK;
}

bool rob_syscall_allowed(const struct domain *domain, long number) {
    return number >= 0 && number < SYSCALL_COUNT &&
           (domain->syscalls[number / 64] >> (number % 64) & 1);
}
