/* Who owns an address, and who may write to it. These only read, so code may call them with any
 * rights. They use no vector register: store checks call them between two instructions. */
#ifndef SDROB_LOOKUP_H
#define SDROB_LOOKUP_H

#include "base/state.h"

#define MAP_LEAF_BITS 16
#define MAP_LEAVES ((size_t)1 << (ADDRESS_BITS - GRANULE_BITS - MAP_LEAF_BITS))
typedef struct region *_Atomic region_slot;
extern region_slot *_Atomic rob_region_table[MAP_LEAVES];

/* The first leaves static storage out. */
struct region *rob_mapped_region_of(const void *address);
struct region *rob_region_of(const void *address);
int rob_rights_on(const struct domain *domain, const struct domain *data);
bool rob_can_write(const struct context *context, const void *address, size_t size);

#endif
