#include "features/seal.h"

#include <stdlib.h>

#include "base/testing.h"
#include "monitor/registry.h"

/* The table comes one entry at a time, so that the monitor follows no pointer of the caller's. */
int rob_add_entry(struct context *caller, int udi, sdrob_entry_fn entry, size_t index) {
    struct context *child;
    int result = find_child(caller, udi, &child);
    if (result != SDROB_OK)
        return result;
    struct domain *domain = child->domain;
    pthread_mutex_lock(&domain_extras(domain)->lock);
    if (domain_extras(domain)->sealed) {
        result = SDROB_ERR_EXISTS;
    } else if (entry == NULL || index > domain_extras(domain)->entry_count) {
        result = SDROB_ERR_INVALID;
    } else if (index >= SDROB_MAX_ENTRIES) {
        result = SDROB_ERR_TOO_MANY;
    } else {
        sdrob_entry_fn *entries =
            reallocarray(domain_extras(domain)->entries, index + 1, sizeof *entries);
        if (entries != NULL) {
            entries[index] = entry;
            domain_extras(domain)->entries = entries;
            domain_extras(domain)->entry_count = index + 1;
        } else {
            result = SDROB_ERR_NO_MEMORY;
        }
    }
    pthread_mutex_unlock(&domain_extras(domain)->lock);
    return result;
}

int rob_seal(struct context *caller, int udi, size_t count) {
    struct context *child;
    int result = find_child(caller, udi, &child);
    if (result != SDROB_OK)
        return result;
    struct domain *domain = child->domain;
    pthread_mutex_lock(&domain_extras(domain)->lock);
    if (domain_extras(domain)->sealed)
        result = SDROB_ERR_EXISTS;
    else if (count == 0 || count != domain_extras(domain)->entry_count)
        result = SDROB_ERR_INVALID;
    else
        domain_extras(domain)->sealed = true;
    pthread_mutex_unlock(&domain_extras(domain)->lock);
    child->hooked = true;
    return result;
}

bool rob_is_entry(const struct domain *domain, sdrob_entry_fn function) {
    if (!domain_extras(domain)->sealed || !defence_on("entries"))
        return true;
    for (size_t i = 0; i < domain_extras(domain)->entry_count; i++)
        if (domain_extras(domain)->entries[i] == function)
            return true;
    return false;
}
