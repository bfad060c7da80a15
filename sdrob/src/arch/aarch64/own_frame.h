/* How an unchecked function that runs in a domain describes its frame. */
#ifndef SDROB_OWN_FRAME_H
#define SDROB_OWN_FRAME_H

#include <stdint.h>

/* The caller's frame pointer, the return address, and the frame's end. GCC keeps locals above the
 * frame record, so that end is not a fixed distance from it. Clang keeps only saved registers
 * there, which checked code does not trust anyway, and gives the record's address for the end. */
#define FRAME                                                                                      \
    ((const void *const[]){*(void **)__builtin_frame_address(0), __builtin_return_address(0),      \
                           FRAME_END})
#ifdef __clang__
#define FRAME_END ((void **)__builtin_frame_address(0) + 2)
#else
#define FRAME_END __builtin_dwarf_cfa()
#endif

/* The lowest address of the stack that the function does not need. */
static inline uintptr_t frame_end(const void *frame) {
    return ((const uintptr_t *)frame)[2];
}

#endif
