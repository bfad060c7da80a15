/* Mappings, their owners and their protection. */
#ifndef SDROB_REGIONS_H
#define SDROB_REGIONS_H

#include "base/state.h"

struct recycler {
    size_t size;
    const size_t *extra; /* NULL, or a number of further bytes that no longer changes */
    void *free;
};

/* Zeroed monitor memory. */
void *rob_object_new(struct recycler *recycler);
void rob_object_free(struct recycler *recycler, void *object);

/* Inaccessible, aligned to a granule and, unless `committed`, exempt from mlockall. */
char *rob_map(size_t size, bool committed);
bool rob_protect(void *base, size_t size, int protection, int tag);
void rob_zero_pages(void *base, size_t size);

/* Gives the range the owner's protection. The monitor's ranges keep the one that they have. Static
 * storage shares granules with its neighbours, so it is left out of the table. */
struct region *rob_region_add(struct domain *owner, char *base, size_t size, enum region_kind kind);
struct region *rob_region_map(struct domain *owner, size_t size, enum region_kind kind);
/* If it cannot have the new owner's protection, it stays with the old. */
bool rob_region_move(struct region *region, struct domain *owner);
void rob_region_forget(struct region *region);
void rob_region_unmap(struct region *region);

/* Under rob_lock: changes the protection of all the domain's memory, or of none. */
bool rob_retag(struct domain *domain, int tag, bool closed);

#endif
