/* Taking items back from the arena. Nothing there is believed: an item is kept only if its seal
 * holds, and the free lists, the hash table and the LRUs are made anew. */
#ifndef REBUILD_H
#define REBUILD_H

#include <stdint.h>

/* Items that had expired or been flushed are in none of these. */
struct harvest {
    uint64_t kept;
    uint64_t dropped;     /* damaged, being written, or on extstore */
    uint64_t on_extstore; /* of those */
};

/* For empty slabs and an empty hash table, before any other thread uses them. */
struct harvest rebuild(uintptr_t old_base);

/* In its place, when the pages were left for it and cannot be used. */
void rebuild_empty(void);

#endif
