/* What each processor's features/frame.c does with the copy of a frame. */
#ifndef SDROB_ARCH_SNAPSHOT_H
#define SDROB_ARCH_SNAPSHOT_H

#include <stdlib.h>
#include <string.h>

#include "arch/features.h"

#define WORD sizeof(uintptr_t)
#define ARGUMENT_BYTES 128
#define FRAME_ALIGNMENT 64

static inline uintptr_t word_at(const char *address) {
    uintptr_t word;
    memcpy(&word, address, sizeof word);
    return word;
}

static inline bool reserve_snapshot(struct moved_frame *frame, size_t size) {
    if (size <= frame->capacity)
        return true;
    char *snapshot = realloc(frame->snapshot, size);
    if (snapshot == NULL)
        return false;
    frame->snapshot = snapshot;
    frame->capacity = size;
    return true;
}

/* Other bytes may have changed in the original, through a gate, a grant or another thread. */
static inline void copy_changes(char *original, const char *copy, const char *snapshot,
                                size_t size) {
    for (size_t word = 0; word < size; word += WORD)
        if (word_at(copy + word) != word_at(snapshot + word))
            for (size_t byte = word; byte < word + WORD; byte++)
                if (copy[byte] != snapshot[byte])
                    original[byte] = copy[byte];
}

#endif
