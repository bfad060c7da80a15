#include "features/results.h"

#include "base/lookup.h"
#include "monitor/registry.h"

/* A stack holds nothing once its function has returned, and a grant's copy is gone by then. */
size_t rob_owned_from(int udi, const void *address) {
    const struct domain *domain = rob_find(udi);
    const struct region *region = rob_region_of(address);
    if (domain == NULL || is_vault(domain) || region == NULL || region->owner != domain ||
        region->kind == REGION_STACK || region->kind == REGION_GRANT)
        return 0;
    return (size_t)(region->base + region->size - (const char *)address);
}
