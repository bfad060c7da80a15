/* The checksum of everything that outlasts an image: upstream's copy of XXH3. */
#ifndef DIGEST_H
#define DIGEST_H

#define XXH_INLINE_ALL
#include <xxhash.h>

/* The version of all that one image leaves to the next: the environment, the hand-over memory, the
 * state file and the seals. A binary that raises it must still read the older ones. */
#define HANDOVER_FORMAT 1

uint64_t digest_wide(const void *bytes, size_t size, uint64_t seed);

static inline uint64_t digest(const void *bytes, size_t size, uint64_t seed) {
#ifdef __x86_64__
    if (size > XXH3_MIDSIZE_MAX && __builtin_cpu_supports("avx2"))
        return digest_wide(bytes, size, seed);
#endif
    return XXH3_64bits_withSeed(bytes, size, seed);
}

#endif
