#include "monitor/rights.h"

#include <string.h>

#include "base/backend.h"
#include "base/lookup.h"
#include "base/regions.h"
#include "monitor/registry.h"

#define RESERVATION_UNIT 64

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
        right->protection = protection;
    }
    pthread_mutex_unlock(&rob_lock);
    return right != NULL || protection == 0 ? SDROB_OK : SDROB_ERR_TOO_MANY;
}

int rob_set_right(struct domain *domain, struct domain *data, int protection) {
    int before = rob_rights_on(domain, data);
    int result = store_right(domain, data, protection);
    if (result == SDROB_OK && (result = BACKEND_OR(SDROB_OK, rights_changed, domain)) != SDROB_OK) {
        store_right(domain, data, before);
        (void)BACKEND_OR(SDROB_OK, rights_changed, domain);
    }
    return result;
}

int rob_dprotect(struct context *caller, int udi, int data_udi, int protection) {
    if (protection & ~(SDROB_READ_ENABLE | SDROB_WRITE_ENABLE))
        return SDROB_ERR_INVALID;
    if (protection != 0)
        protection |= SDROB_READ_ENABLE;
    struct context *child;
    struct domain *data;
    int result = find_child(caller, udi, &child);
    if (result == SDROB_OK)
        result = rob_find_data(data_udi, &data);
    if (result != SDROB_OK)
        return result;
    if (caller != NULL && (protection & ~rob_rights_on(caller->domain, data)))
        return SDROB_ERR_PERMISSION;
    if (child != rob_self.current && is_entered(child))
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

static bool is_open_to_root(const struct domain *domain) {
    return domain->parent == NULL && !is_vault(domain);
}

/* The first pool is best, because it is in the window of the store checks. */
int rob_reserve(int udi, size_t size, void **address) {
    struct domain *domain = rob_find(udi);
    if (domain == NULL)
        return SDROB_ERR_UNKNOWN_DOMAIN;
    if (!is_open_to_root(domain))
        return SDROB_ERR_PERMISSION;
    if (size == 0 || size > (size_t)1 << ADDRESS_BITS)
        return size == 0 ? SDROB_ERR_INVALID : SDROB_ERR_NO_MEMORY;
    if (size <= domain->pool_left) {
        const struct region *pool = domain->first_pool;
        *address = memset(pool->base + pool->size - domain->pool_left, 0, size);
        domain->pool_left -= round_up(size, RESERVATION_UNIT);
        return SDROB_OK;
    }
    const struct region *block = rob_region_map(domain, round_up(size, GRANULE), REGION_BLOCK);
    if (block == NULL)
        return SDROB_ERR_NO_MEMORY;
    *address = block->base;
    return SDROB_OK;
}

int rob_transfer(void *address, int udi) {
    struct domain *domain = rob_find(udi);
    struct region *block = rob_mapped_region_of(address);
    if (domain == NULL)
        return SDROB_ERR_UNKNOWN_DOMAIN;
    if (block == NULL || block->kind != REGION_BLOCK || block->base != address)
        return SDROB_ERR_CORRUPT;
    if (!is_open_to_root(domain) || !is_open_to_root(block->owner))
        return SDROB_ERR_PERMISSION;
    return rob_region_move(block, domain) ? SDROB_OK : SDROB_ERR_NO_MEMORY;
}

int rob_release(int udi, void *address) {
    struct domain *data;
    int result = rob_find_data(udi, &data);
    if (result != SDROB_OK || address == NULL)
        return result;
    struct region *block = rob_mapped_region_of(address);
    if (block == NULL || block->owner != data || block->kind != REGION_BLOCK ||
        block->base != address)
        return SDROB_ERR_CORRUPT;
    rob_region_unmap(block);
    return SDROB_OK;
}
