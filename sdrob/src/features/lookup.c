#include "features/lookup.h"

#include "base/lookup.h"

struct region *_Atomic rob_globals[SDROB_MAX_GLOBALS];
_Atomic size_t rob_globals_used;

struct region *rob_static_region_of(const void *address) {
    for (size_t i = 0; i < rob_globals_used; i++) {
        struct region *region = rob_globals[i];
        if (region != NULL && region_holds(region, address, 1))
            return region;
    }
    return NULL;
}

bool rob_is_lent(const struct context *context, const void *address, size_t size) {
    for (size_t i = 0; i < context_extras(context)->grant_count; i++)
        if (range_holds(context_extras(context)->grants[i].lent,
                        context_extras(context)->grants[i].size, address, size))
            return true;
    return false;
}

bool sdrob_is_heap(const void *address) {
    const struct region *region = rob_mapped_region_of(address);
    return region != NULL && (region->kind == REGION_POOL || region->kind == REGION_MERGED_POOL ||
                              region->kind == REGION_BLOCK);
}
