/* How an unchecked function that runs in a domain describes its frame. */
#ifndef SDROB_OWN_FRAME_H
#define SDROB_OWN_FRAME_H

#include <stdint.h>

/* The caller's frame pointer, then the return address. */
#define FRAME __builtin_frame_address(0)

/* The lowest address of the stack that the function does not need. */
static inline uintptr_t frame_end(const void *frame) {
    return (uintptr_t)frame + 2 * sizeof(void *);
}

#endif
