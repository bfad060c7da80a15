#include "features/globals.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/lookup.h"
#include "base/regions.h"
#include "features/lookup.h"
#include "monitor/registry.h"

static void give_back(struct region *region) {
    char *base = region->base;
    size_t size = region->size;
    rob_region_forget(region);
    rob_protect(base, size, PROT_READ | PROT_WRITE, 0);
}

static int place(struct domain *domain, char *address, size_t size) {
    size_t page = (size_t)getpagesize();
    if (address == NULL || size == 0 || ((uintptr_t)address | size) % page != 0 ||
        msync(address, size, MS_ASYNC) != 0)
        return SDROB_ERR_INVALID;
    for (size_t offset = 0; offset < size; offset += page)
        if (rob_region_of(address + offset) != NULL)
            return SDROB_ERR_EXISTS;
    struct region *region = rob_region_add(domain, address, size, REGION_GLOBALS);
    if (region == NULL)
        return SDROB_ERR_NO_MEMORY;
    for (size_t i = 0; i < SDROB_MAX_GLOBALS; i++)
        if (atomic_compare_exchange_strong(&rob_globals[i], &(struct region *){NULL}, region))
            return SDROB_OK;
    give_back(region);
    return SDROB_ERR_TOO_MANY;
}

int rob_place_globals(int udi, void *address, size_t size) {
    struct domain *data;
    int result = rob_find_data(udi, &data);
    return result == SDROB_OK ? place(data, address, size) : result;
}

void rob_return_globals(struct domain *domain) {
    for (size_t i = 0; i < SDROB_MAX_GLOBALS; i++) {
        struct region *region = rob_globals[i];
        if (region != NULL && region->owner == domain) {
            rob_globals[i] = NULL;
            give_back(region);
        }
    }
}
