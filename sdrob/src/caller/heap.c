/* The calls for domains' heaps. */
#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

#include "base/lookup.h"
#include "features/heap.h"
#include "features/requests.h"
#include "start/start.h"

static void *allocate(int udi, size_t size, size_t alignment, bool zero) {
    if (rob_self.in_domain)
        return as_pointer(
            rob_ask_monitor(udi, (long)size, (long)alignment, zero, 0, REQUEST_ALLOC));
    if (udi == SDROB_SELF && (rob_self.last_error = rob_start()) != SDROB_OK)
        return NULL;
    return rob_heap_alloc(NULL, udi, size, alignment, zero);
}

void *sdrob_malloc(int udi, size_t size) {
    return allocate(udi, size, 0, false);
}

void *sdrob_calloc(int udi, size_t count, size_t size) {
    size_t total;
    if (__builtin_mul_overflow(count, size, &total))
        total = SIZE_MAX;
    return allocate(udi, total, 0, true);
}

void sdrob_free(int udi, void *address) {
    if (rob_self.in_domain)
        rob_ask_monitor(udi, (long)address, 0, 0, 0, REQUEST_FREE);
    else
        rob_heap_free(NULL, udi, address);
}

/* The malloc family. The allocator writes only to the heap's pools, so a domain runs it with its
 * own rights, and asks the monitor only to add or give back memory, and for heaps that need a lock.
 */

static inline const struct tlsf *own_heap(void) {
    if (!rob_self.in_domain)
        return NULL;
    const struct domain *domain = rob_self.current->domain;
    const struct tlsf *heap = &domain_extras(domain)->heap;
    return domain->thread != NULL && heap->count != 0 ? heap : NULL;
}

/* Whether the allocator did the job. If not, it has changed nothing, and the monitor can try. */
static inline bool is_done(enum tlsf_result result) {
    if (result == TLSF_CORRUPT)
        sdrob_fail(SDROB_CAUSE_ASSERT, NULL, __builtin_return_address(0),
                   __builtin_frame_address(0), "damaged heap or invalid free");
    return result == TLSF_OK;
}

/* The usable size of a block of the heap's, or 0 if freeing it may be a reason to give memory back.
 */
static size_t ordinary_size(const struct tlsf *heap, const void *address) {
    size_t size = 0;
    if (heap == NULL || !is_done(tlsf_usable_size(heap, address, &size)) || size >= LARGE_GAP / 2)
        return 0;
    return rob_mapped_region_of(address)->kind == REGION_POOL ? size : 0;
}

/* A domain with root's rights gets blocks from functions that it calls in libc, such as getline. */
static bool is_libcs(const void *address) {
    return sdrob_checks.errno_slot == &errno && rob_region_of(address) == NULL;
}

/* This and free_uncached stay out of line, so that the cache's paths need almost no frame. */
__attribute__((noinline)) static void *alloc_uncached(size_t size, size_t alignment) {
    const struct tlsf *heap = own_heap();
    void *address;
    if (heap != NULL && alignment <= TLSF_ALIGNMENT &&
        is_done(tlsf_alloc_cached(heap, size, &address)))
        return address;
    return allocate(SDROB_SELF, size, alignment, false);
}

void *sdrob_current_alloc(size_t size, size_t alignment) {
    const struct tlsf *heap = own_heap();
    if (heap == NULL || alignment > TLSF_ALIGNMENT)
        return alloc_uncached(size, alignment);
    void *address = tlsf_take_cached(heap, size);
    return address != NULL ? address : alloc_uncached(size, TLSF_ALIGNMENT);
}

__attribute__((noinline)) static void free_uncached(void *address) {
    const struct tlsf *heap = own_heap();
    if (ordinary_size(heap, address) != 0)
        is_done(tlsf_free(heap, address, NULL));
    else if (is_libcs(address))
        free(address);
    else if (rob_self.in_domain)
        rob_ask_monitor((long)address, 0, 0, 0, 0, REQUEST_RELEASE);
    else
        rob_heap_release(NULL, address);
}

void sdrob_current_free(void *address) {
    const struct tlsf *heap = own_heap();
    if (heap == NULL || !is_done(tlsf_free_cached(heap, address)))
        free_uncached(address);
}

void *sdrob_current_realloc(void *address, size_t size) {
    const struct tlsf *heap = own_heap();
    size_t old_size = ordinary_size(heap, address);
    void *moved = address;
    if (old_size >= size && old_size - size < 2 * TLSF_ALIGNMENT && old_size != 0)
        return address;
    if (old_size != 0 && size <= TLSF_CACHED_MAX &&
        is_done(tlsf_alloc_cached(heap, size, &moved))) {
        memmove(moved, address, size < old_size ? size : old_size);
        sdrob_current_free(address);
        return moved;
    }
    if (old_size != 0 && is_done(tlsf_realloc(heap, &moved, size)))
        return moved;
    if (is_libcs(address))
        return realloc(address, size);
    if (rob_self.in_domain)
        return as_pointer(rob_ask_monitor((long)address, (long)size, 0, 0, 0, REQUEST_REALLOC));
    return rob_heap_realloc(NULL, address, size);
}

size_t sdrob_current_usable_size(const void *address) {
    size_t size = ordinary_size(own_heap(), address);
    if (size != 0)
        return size;
    if (is_libcs(address))
        return malloc_usable_size((void *)address);
    if (rob_self.in_domain)
        return (size_t)rob_ask_monitor((long)address, 0, 0, 0, 0, REQUEST_USABLE_SIZE);
    return rob_heap_usable_size(NULL, address);
}

void **sdrob_current_anchor(void) {
    const struct tlsf *heap = &domain_extras(rob_self.current->domain)->heap;
    return heap->count != 0 ? tlsf_anchor(heap) : NULL;
}
