#include "base/lookup.h"

#include "base/hooks.h"

region_slot *_Atomic rob_region_table[MAP_LEAVES];

struct region *rob_mapped_region_of(const void *address) {
    uintptr_t granule = (uintptr_t)address >> GRANULE_BITS;
    if (granule >> MAP_LEAF_BITS >= MAP_LEAVES)
        return NULL;
    region_slot *leaf = rob_region_table[granule >> MAP_LEAF_BITS];
    struct region *region = leaf != NULL ? leaf[granule % ((size_t)1 << MAP_LEAF_BITS)] : NULL;
    return region != NULL && region_holds(region, address, 1) ? region : NULL;
}

struct region *rob_region_of(const void *address) {
    struct region *region = rob_mapped_region_of(address);
    return region != NULL ? region : HOOK_OR(NULL, static_region_of, address);
}

int rob_rights_on(const struct domain *domain, const struct domain *data) {
    for (size_t i = 0; i < SDROB_MAX_RIGHTS; i++)
        if (right_is_live(&domain->rights[i]) && domain->rights[i].data == data)
            return domain->rights[i].protection;
    return 0;
}

/* A domain writes its own memory, and its descendants' as far as the first vault. */
static bool can_write_domain(const struct context *context, const struct domain *owner) {
    if (owner == NULL)
        return false;
    if (is_data(owner))
        return (rob_rights_on(context->domain, owner) & SDROB_WRITE_ENABLE) != 0;
    while (owner != context->domain) {
        if (owner->thread != context->thread || owner->parent == NULL || is_vault(owner))
            return false;
        owner = owner->parent->domain;
    }
    return true;
}

bool rob_can_write(const struct context *context, const void *address, size_t size) {
    if (context->hooked && rob_hooks.is_lent(context, address, size))
        return true;
    const struct region *region = rob_region_of(address);
    return region != NULL && region->kind != REGION_GRANT && region_holds(region, address, size) &&
           can_write_domain(context, region->owner);
}

bool sdrob_may_write(const void *address, size_t size) {
    return rob_self.current != NULL && rob_can_write(rob_self.current, address, size);
}

bool sdrob_caller_owns(const void *address, size_t size) {
    const struct context *context = rob_self.current;
    if (context == NULL)
        return false;
    if (region_holds(context->stack, address, size))
        return true;
    const struct region *region = context->domain->first_pool;
    if (region != NULL && region_holds(region, address, size))
        return true;
    region = rob_region_of(address);
    return region != NULL && region->owner == context->domain && region->kind != REGION_GRANT &&
           region->kind != REGION_STACK && region_holds(region, address, size);
}

int sdrob_owner(const void *address) {
    if (range_holds(&rob_self, sizeof rob_self, address, 1) ||
        range_holds(&sdrob_checks, sizeof sdrob_checks, address, 1))
        return SDROB_OWNER_MONITOR;
    const struct region *region = rob_region_of(address);
    if (region == NULL)
        return 0;
    const struct domain *owner = region->owner;
    return owner != NULL ? owner->udi : SDROB_OWNER_MONITOR;
}
