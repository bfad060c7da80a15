#include "features/grants.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/backend.h"
#include "base/lookup.h"
#include "base/regions.h"
#include "monitor/registry.h"

#define PATTERN 0xa5

static size_t mapping_size(size_t size) {
    return round_up(size, GRANULE) + 2 * GRANULE;
}

static char *mapping_of(const struct grant *grant) {
    return grant->lent + grant->size + GRANULE - mapping_size(grant->size);
}

static bool make_copy(struct domain *domain, struct grant *grant) {
    char *mapping = rob_map(mapping_size(grant->size), false);
    if (mapping == NULL)
        return false;
    char *end = mapping + mapping_size(grant->size) - GRANULE;
    size_t pages = round_up(grant->size, (size_t)getpagesize());
    grant->lent = end - grant->size;
    grant->copy = rob_region_add(domain, end - pages, pages, REGION_GRANT);
    if (grant->copy == NULL)
        munmap(mapping, mapping_size(grant->size));
    return grant->copy != NULL;
}

static bool overlap(const struct grant *a, const struct grant *b) {
    return range_holds(a->address, a->size, b->address, 1) ||
           range_holds(b->address, b->size, a->address, 1);
}

int rob_grant(struct context *caller, int udi, void *address, size_t size) {
    struct context *child;
    int result = find_child(caller, udi, &child);
    if (result != SDROB_OK)
        return result;
    if (address == NULL || size == 0 ||
        !range_holds(NULL, (size_t)1 << ADDRESS_BITS, address, size))
        return SDROB_ERR_INVALID;
    if (is_entered(child))
        return SDROB_ERR_BUSY;
    if (caller != NULL && !rob_can_write(caller, address, size))
        return SDROB_ERR_PERMISSION;
    const struct region *region = rob_region_of(address);
    if (region != NULL && (region->owner == NULL || is_vault(region->owner)))
        return SDROB_ERR_PERMISSION;
    if (context_extras(child)->grant_count == SDROB_MAX_GRANTS)
        return SDROB_ERR_TOO_MANY;
    struct grant grant = {.address = address, .size = size, .lent = address};
    for (size_t i = 0; i < context_extras(child)->grant_count; i++)
        if (overlap(&context_extras(child)->grants[i], &grant))
            return SDROB_ERR_INVALID;
    if (rob_backend.isolates && !rob_backend.checks_code && !make_copy(child->domain, &grant))
        return SDROB_ERR_NO_MEMORY;
    context_extras(child)->grants[context_extras(child)->grant_count++] = grant;
    child->hooked = true;
    rob_self.value = (long)grant.lent;
    return SDROB_OK;
}

/* A parent domain may have freed the memory since it lent it. */
bool rob_grants_valid(const struct context *context) {
    const struct context *parent = context->domain->parent;
    for (size_t i = 0; parent != NULL && i < context_extras(context)->grant_count; i++)
        if (!rob_can_write(parent, context_extras(context)->grants[i].address,
                           context_extras(context)->grants[i].size))
            return false;
    return true;
}

void rob_grants_lend(struct context *context) {
    for (size_t i = 0; i < context_extras(context)->grant_count; i++) {
        const struct grant *grant = &context_extras(context)->grants[i];
        if (grant->copy != NULL) {
            memset(grant->copy->base, PATTERN, grant->copy->size - grant->size);
            memcpy(grant->lent, grant->address, grant->size);
        }
    }
}

bool rob_grants_intact(const struct context *context) {
    for (size_t i = 0; i < context_extras(context)->grant_count; i++) {
        const struct grant *grant = &context_extras(context)->grants[i];
        if (grant->copy != NULL)
            for (const char *byte = grant->copy->base; byte < grant->lent; byte++)
                if ((unsigned char)*byte != PATTERN)
                    return false;
    }
    return true;
}

void rob_grants_revoke(struct context *context, bool lent) {
    const struct context *parent = context->domain->parent;
    while (context_extras(context)->grant_count != 0) {
        const struct grant *grant =
            &context_extras(context)->grants[--context_extras(context)->grant_count];
        if (grant->copy == NULL)
            continue;
        if (lent && (parent == NULL || rob_can_write(parent, grant->address, grant->size)))
            memcpy(grant->address, grant->lent, grant->size);
        rob_region_forget(grant->copy);
        munmap(mapping_of(grant), mapping_size(grant->size));
    }
}
