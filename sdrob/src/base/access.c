/* Who owns an address, and who may write to it. Nothing here writes, locks or calls out of this
 * file, which is built without vector registers: store checks call it between two instructions. */
#include "monitor.h"

region_slot *_Atomic rob_region_table[MAP_LEAVES];
region_slot rob_globals[SDROB_MAX_GLOBALS];

struct region *rob_region_of(const void *address) {
    uintptr_t granule = (uintptr_t)address >> GRANULE_BITS;
    if (granule >> MAP_LEAF_BITS >= MAP_LEAVES)
        return NULL;
    region_slot *leaf = rob_region_table[granule >> MAP_LEAF_BITS];
    struct region *region = leaf != NULL ? leaf[granule % ((size_t)1 << MAP_LEAF_BITS)] : NULL;
    if (region != NULL && region_holds(region, address, 1))
        return region;
    for (size_t i = 0; i < SDROB_MAX_GLOBALS; i++) {
        region = rob_globals[i];
        if (region != NULL && region_holds(region, address, 1))
            return region;
    }
    return NULL;
}

int rob_rights_on(const struct domain *domain, const struct domain *data) {
    for (size_t i = 0; i < SDROB_MAX_RIGHTS; i++)
        if (domain->rights[i].data == data && right_is_live(&domain->rights[i]))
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
    for (size_t i = 0; i < context->grant_count; i++)
        if (range_holds(context->grants[i].lent, context->grants[i].size, address, size))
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
    return region != NULL && region->owner == context->domain &&
           (region->kind == REGION_POOL || region->kind == REGION_MERGED_POOL) &&
           region_holds(region, address, size);
}

bool sdrob_is_heap(const void *address) {
    const struct region *region = rob_region_of(address);
    return region != NULL && (region->kind == REGION_POOL || region->kind == REGION_MERGED_POOL ||
                              region->kind == REGION_BLOCK);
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
