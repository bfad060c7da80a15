#include "base/regions.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "base/backend.h"
#include "base/lookup.h"
#include "base/settings.h"

#define CHUNK_SIZE (16 * GRANULE)
#define CACHE_LINE 64
#define LEAF_SLOTS ((size_t)1 << MAP_LEAF_BITS)
#define READ_WRITE (PROT_READ | PROT_WRITE)

static struct recycler regions = {.size = sizeof(struct region)};

/* The rest of the chunk from which the monitor's objects are cut. Under rob_lock. */
static char *chunk;
static size_t chunk_left;

static char *refuse_mapping(size_t size) {
    struct rlimit limit;
    bool limited = getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
    rob_explain(SDROB_ERR_NO_MEMORY, "cannot map %zu KiB: %s%s", size >> 10, strerror(errno),
                limited ? " (the address space is limited: see ulimit -v)" : "");
    return NULL;
}

/* The kernel maps downwards, so keeping the top of a larger range leaves no hole: neighbours merge,
 * and a large cache stays far below vm.max_map_count. */
char *rob_map(size_t size, bool committed) {
    if (size > (size_t)1 << ADDRESS_BITS)
        return NULL;
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | (committed ? 0 : MAP_NORESERVE);
    char *range = mmap(NULL, size + GRANULE, PROT_NONE, flags, -1, 0);
    if (range == MAP_FAILED)
        return refuse_mapping(size);
    size_t below = GRANULE - (uintptr_t)range % GRANULE;
    char *base = range + below;
    munmap(range, below);
    if (below != GRANULE)
        munmap(base + size, GRANULE - below);
    if (!committed) {
        munlock(base, size);
        madvise(base, size, MADV_NOHUGEPAGE);
    }
    return base;
}

bool rob_protect(void *base, size_t size, int protection, int tag) {
    if (BACKEND_OR(mprotect(base, size, protection), protect, base, size, protection, tag) == 0)
        return true;
    rob_explain(SDROB_ERR_NO_MEMORY,
                "cannot protect %zu KiB: %s (see ulimit -d and vm.max_map_count)", size >> 10,
                strerror(errno));
    return false;
}

void rob_zero_pages(void *base, size_t size) {
    if (madvise(base, size, MADV_DONTNEED) == 0)
        return;
    /* Locked by a later mlockall. Carrying on with the old contents is not an option. */
    if (munlock(base, size) != 0 || madvise(base, size, MADV_DONTNEED) != 0)
        abort();
}

static char *map_for_monitor(size_t size) {
    char *base = rob_map(size, false);
    if (base != NULL && !rob_protect(base, size, READ_WRITE, 0)) {
        munmap(base, size);
        return NULL;
    }
    return base;
}

/* Under rob_lock. Clearing never fails. */
static bool set_slots(const char *base, size_t size, struct region *region) {
    uintptr_t last = ((uintptr_t)base + size - 1) >> GRANULE_BITS;
    for (uintptr_t granule = (uintptr_t)base >> GRANULE_BITS; granule <= last; granule++) {
        region_slot *_Atomic *leaf = &rob_region_table[granule >> MAP_LEAF_BITS];
        if (*leaf == NULL && region != NULL)
            *leaf = (region_slot *)map_for_monitor(LEAF_SLOTS * sizeof(region_slot));
        if (*leaf == NULL)
            return false;
        atomic_store_explicit(&(*leaf)[granule % LEAF_SLOTS], region, memory_order_release);
    }
    return true;
}

/* LeakSanitizer would otherwise miss the monitor's pointers. */
// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): its name
__attribute__((weak, visibility("default"))) void __lsan_register_root_region(const void *, size_t);

static bool add_chunk(void) {
    char *base = map_for_monitor(CHUNK_SIZE);
    if (base == NULL)
        return false;
    struct region *region = (struct region *)base;
    *region = (struct region){.base = base, .size = CHUNK_SIZE, .kind = REGION_MONITOR};
    if (!set_slots(base, CHUNK_SIZE, region)) {
        set_slots(base, CHUNK_SIZE, NULL);
        munmap(base, CHUNK_SIZE);
        return false;
    }
    if (__lsan_register_root_region != NULL)
        __lsan_register_root_region(base, CHUNK_SIZE);
    chunk = base + round_up(sizeof *region, CACHE_LINE);
    chunk_left = (size_t)(base + CHUNK_SIZE - chunk);
    return true;
}

static size_t object_size(const struct recycler *recycler) {
    return round_up(recycler->size + (recycler->extra ? *recycler->extra : 0), CACHE_LINE);
}

void *rob_object_new(struct recycler *recycler) {
    size_t size = object_size(recycler);
    pthread_mutex_lock(&rob_lock);
    void *object = recycler->free;
    if (object != NULL) {
        recycler->free = *(void **)object;
        *(void **)object = NULL;
    } else if (chunk_left >= size || add_chunk()) {
        object = chunk;
        chunk += size;
        chunk_left -= size;
    }
    pthread_mutex_unlock(&rob_lock);
    return object;
}

void rob_object_free(struct recycler *recycler, void *object) {
    pthread_mutex_lock(&rob_lock);
    memset(object, 0, object_size(recycler));
    *(void **)object = recycler->free;
    recycler->free = object;
    pthread_mutex_unlock(&rob_lock);
}

static bool protect_region(const struct region *region, int tag, bool closed) {
    return rob_protect(region->base, region->size, closed ? PROT_NONE : READ_WRITE, tag);
}

/* Under rob_lock. */
static bool publish(const struct region *region, struct region *value) {
    return region->kind == REGION_GLOBALS || set_slots(region->base, region->size, value);
}

struct region *rob_region_add(struct domain *owner, char *base, size_t size,
                              enum region_kind kind) {
    struct region *region = rob_object_new(&regions);
    if (region == NULL)
        return NULL;
    *region = (struct region){.base = base, .size = size, .owner = owner, .kind = kind};
    pthread_mutex_lock(&rob_lock);
    bool added = publish(region, region) &&
                 (owner == NULL || protect_region(region, owner->tag, owner->closed));
    if (!added)
        publish(region, NULL);
    else if (owner != NULL)
        LIST_INSERT_HEAD(&owner->regions, region, link);
    pthread_mutex_unlock(&rob_lock);
    if (!added) {
        rob_object_free(&regions, region);
        return NULL;
    }
    if (owner != NULL && is_vault(owner))
        madvise(base, size, MADV_DONTDUMP);
    return region;
}

struct region *rob_region_map(struct domain *owner, size_t size, enum region_kind kind) {
    char *base = rob_map(size, kind == REGION_BLOCK);
    if (base == NULL)
        return NULL;
    struct region *region = rob_region_add(owner, base, size, kind);
    if (region == NULL)
        munmap(base, size);
    return region;
}

bool rob_region_move(struct region *region, struct domain *owner) {
    pthread_mutex_lock(&rob_lock);
    bool moved = protect_region(region, owner->tag, owner->closed);
    if (moved) {
        LIST_REMOVE(region, link);
        LIST_INSERT_HEAD(&owner->regions, region, link);
        region->owner = owner;
    }
    pthread_mutex_unlock(&rob_lock);
    return moved;
}

void rob_region_forget(struct region *region) {
    pthread_mutex_lock(&rob_lock);
    publish(region, NULL);
    if (region->owner != NULL)
        LIST_REMOVE(region, link);
    pthread_mutex_unlock(&rob_lock);
    rob_object_free(&regions, region);
}

void rob_region_unmap(struct region *region) {
    char *base = region->base;
    size_t size = region->size;
    rob_region_forget(region);
    if (munmap(base, size) != 0) /* splitting a mapping can exceed vm.max_map_count */
        rob_zero_pages(base, size);
}

bool rob_retag(struct domain *domain, int tag, bool closed) {
    struct region *failed;
    LIST_FOREACH(failed, &domain->regions, link) {
        if (!protect_region(failed, tag, closed))
            break;
    }
    if (failed == NULL) {
        domain->tag = tag;
        domain->closed = closed;
        return true;
    }
    for (struct region *region = LIST_FIRST(&domain->regions); region != failed;
         region = LIST_NEXT(region, link))
        if (!protect_region(region, domain->tag, domain->closed))
            abort(); /* some pages would stay open to a key's next holder */
    return false;
}
