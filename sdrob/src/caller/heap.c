/* The calls for domains' heaps. */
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

void *sdrob_current_alloc(size_t size, size_t alignment) {
    return allocate(SDROB_SELF, size, alignment, false);
}

void *sdrob_current_realloc(void *address, size_t size) {
    if (rob_self.in_domain)
        return as_pointer(rob_ask_monitor((long)address, (long)size, 0, 0, 0, REQUEST_REALLOC));
    return rob_heap_realloc(NULL, address, size);
}

void sdrob_current_free(void *address) {
    if (rob_self.in_domain)
        rob_ask_monitor((long)address, 0, 0, 0, 0, REQUEST_RELEASE);
    else
        rob_heap_release(NULL, address);
}
