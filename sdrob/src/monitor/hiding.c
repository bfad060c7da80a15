#include "monitor/hiding.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/backend.h"
#include "base/lookup.h"
#include "base/regions.h"
#include "base/settings.h"
#include "base/testing.h"

static int hide(char *address, size_t size, int flags) {
    size_t page = (size_t)getpagesize();
    if (rob_backend.parking_tag == 0)
        return rob_explain(SDROB_ERR_UNSUPPORTED, "only the pku back end can stop a read");
    if (((uintptr_t)address | size) % page != 0 || msync(address, size, MS_ASYNC) != 0)
        return rob_explain(SDROB_ERR_INVALID, "only whole, mapped pages can be hidden");
    for (size_t offset = 0; offset < size; offset += page)
        if (rob_region_of(address + offset) != NULL)
            return rob_explain(SDROB_ERR_EXISTS, "only root's memory can be hidden");
    int tag = defence_on("hiding") ? rob_backend.parking_tag : 0;
    return rob_protect(address, size, PROT_READ | PROT_WRITE | flags, tag) ? SDROB_OK
                                                                           : SDROB_ERR_NO_MEMORY;
}

int rob_hide(void *address, size_t size) {
    return hide(address, size, 0);
}

/* The top of a stack holds the thread-locals, or the arguments, which domains read. The main
 * thread's stack is mapped as it grows, and new pages get the key of the lowest. */
int rob_hide_stack(void) {
    size_t page = (size_t)getpagesize(), size;
    char *end = __builtin_frame_address(0);
    end -= (uintptr_t)end % page;
    if (gettid() == getpid() && hide(end - page, page, PROT_GROWSDOWN) == SDROB_OK)
        return SDROB_OK;
    void *low;
    pthread_attr_t attributes;
    if (pthread_getattr_np(pthread_self(), &attributes) != 0)
        return rob_explain(SDROB_ERR_UNSUPPORTED, "cannot find the thread's stack");
    pthread_attr_getstack(&attributes, &low, &size);
    pthread_attr_destroy(&attributes);
    char *start = as_pointer((long)round_up((uintptr_t)low, page));
    if (!range_holds(low, size, end, 1))
        return rob_explain(SDROB_ERR_STATE, "the thread is not on its own stack");
    return hide(start, (size_t)(end - start), 0);
}
