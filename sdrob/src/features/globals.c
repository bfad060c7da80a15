#include "features/globals.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/lookup.h"
#include "base/regions.h"
#include "features/lookup.h"
#include "monitor/registry.h"

void rob_globals_remove(struct region *region) {
    char *base = region->base;
    size_t size = region->size;
    for (size_t i = 0; i < rob_globals_used; i++)
        if (rob_globals[i] == region)
            rob_globals[i] = NULL;
    rob_region_forget(region);
    rob_protect(base, size, PROT_READ | PROT_WRITE, 0);
}

static bool list(struct region *region) {
    pthread_mutex_lock(&rob_lock);
    size_t i = 0;
    while (i < rob_globals_used && rob_globals[i] != NULL)
        i++;
    if (i < SDROB_MAX_GLOBALS) {
        rob_globals[i] = region;
        rob_globals_used += i == rob_globals_used;
    }
    pthread_mutex_unlock(&rob_lock);
    return i < SDROB_MAX_GLOBALS;
}

int rob_globals_add(struct domain *domain, char *address, size_t size, struct region **added) {
    size_t page = (size_t)getpagesize();
    if (address == NULL || size == 0 || ((uintptr_t)address | size) % page != 0 ||
        msync(address, size, MS_ASYNC) != 0)
        return SDROB_ERR_INVALID;
    for (size_t offset = 0; offset < size; offset += page)
        if (rob_region_of(address + offset) != NULL)
            return SDROB_ERR_EXISTS;
    *added = rob_region_add(domain, address, size, REGION_GLOBALS);
    if (*added == NULL)
        return SDROB_ERR_NO_MEMORY;
    if (list(*added))
        return SDROB_OK;
    rob_globals_remove(*added);
    return SDROB_ERR_TOO_MANY;
}

int rob_place_globals(int udi, void *address, size_t size) {
    struct domain *data;
    struct region *region;
    int result = rob_find_data(udi, &data);
    return result == SDROB_OK ? rob_globals_add(data, address, size, &region) : result;
}

void rob_return_globals(struct domain *domain) {
    for (size_t i = 0; i < rob_globals_used; i++) {
        struct region *region = rob_globals[i];
        if (region != NULL && region->owner == domain)
            rob_globals_remove(region);
    }
}
