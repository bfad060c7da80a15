/* Random bytes from root, and generators of the domain's own that give the same numbers as libc's
 * for the same seed. */
#include "checked.h"

#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#define ENTROPY_MAX 256
#define LAG 3

/* The flags only matter before the kernel has seeded its generator, and then this waits. */
EXPORT ssize_t sdrob_libc_getrandom(void *to, size_t size, unsigned flags) {
    if (!sdrob_is_isolated())
        return getrandom(to, size, flags);
    char chunk[ENTROPY_MAX];
    for (size_t done = 0; done < size; done += sizeof chunk) {
        size_t part = size - done < sizeof chunk ? size - done : sizeof chunk;
        if (sdrob_current_service(SERVICE_RANDOM, 0, chunk, part) != 0)
            return -1;
        memcpy((char *)to + done, chunk, part);
    }
    return (ssize_t)size;
}

EXPORT int sdrob_libc_getentropy(void *to, size_t size) {
    if (!sdrob_is_isolated())
        return getentropy(to, size);
    if (size <= ENTROPY_MAX)
        return sdrob_libc_getrandom(to, size, 0) < 0 ? -1 : 0;
    errno = EIO;
    return -1;
}

#if __GLIBC_PREREQ(2, 36)
EXPORT void sdrob_libc_arc4random_buf(void *to, size_t size) {
    if (!sdrob_is_isolated())
        arc4random_buf(to, size);
    else if (sdrob_libc_getrandom(to, size, 0) < 0)
        abort();
}

EXPORT uint32_t sdrob_libc_arc4random(void) {
    uint32_t value;
    sdrob_libc_arc4random_buf(&value, sizeof value);
    return value;
}

EXPORT uint32_t sdrob_libc_arc4random_uniform(uint32_t bound) {
    if (bound <= 1)
        return 0;
    uint32_t value, biased = -bound % bound;
    do
        value = sdrob_libc_arc4random();
    while (value < biased);
    return value % bound;
}
#endif

/* Each word is the sum of those 3 and 31 places before it. */
static long next_random(struct statics *statics) {
    uint32_t *words = statics->random.words;
    unsigned lagging = statics->random.next % RANDOM_WORDS;
    statics->random.next = lagging + 1;
    return (words[(lagging + LAG) % RANDOM_WORDS] += words[lagging]) >> 1;
}

EXPORT void sdrob_libc_srandom(unsigned seed) {
    if (!sdrob_is_isolated()) {
        srandom(seed);
        return;
    }
    struct statics *statics = sdrob_statics();
    long word = seed ? (int32_t)seed : 1;
    for (int i = 0; i < RANDOM_WORDS; i++) {
        statics->random.words[i] = (uint32_t)word;
        word = (word * 16807 % INT32_MAX + INT32_MAX) % INT32_MAX;
    }
    statics->random.is_seeded = true;
    statics->random.next = 0;
    for (int i = 0; i < 10 * RANDOM_WORDS; i++)
        next_random(statics);
}

EXPORT long sdrob_libc_random(void) {
    if (!sdrob_is_isolated())
        return random();
    struct statics *statics = sdrob_statics();
    if (!statics->random.is_seeded)
        sdrob_libc_srandom(1);
    return next_random(statics);
}

EXPORT int sdrob_libc_rand(void) {
    return (int)sdrob_libc_random();
}

ALIAS(srand, srandom);

/* POSIX gives the constants. */
static uint64_t next_48_bits(unsigned short state[3]) {
    uint64_t bits = (uint64_t)state[2] << 32 | (uint64_t)state[1] << 16 | state[0];
    bits = (bits * 0x5deece66d + 0xb) & 0xffffffffffff;
    for (int i = 0; i < 3; i++)
        state[i] = (unsigned short)(bits >> 16 * i);
    return bits;
}

EXPORT double sdrob_libc_erand48(unsigned short state[3]) {
    return sdrob_is_isolated() ? (double)next_48_bits(state) * 0x1p-48 : erand48(state);
}

EXPORT long sdrob_libc_nrand48(unsigned short state[3]) {
    return sdrob_is_isolated() ? (long)(next_48_bits(state) >> 17) : nrand48(state);
}

EXPORT long sdrob_libc_jrand48(unsigned short state[3]) {
    return sdrob_is_isolated() ? (int32_t)(next_48_bits(state) >> 16) : jrand48(state);
}

EXPORT double sdrob_libc_drand48(void) {
    return sdrob_is_isolated() ? sdrob_libc_erand48(sdrob_statics()->rand48) : drand48();
}

EXPORT long sdrob_libc_lrand48(void) {
    return sdrob_is_isolated() ? sdrob_libc_nrand48(sdrob_statics()->rand48) : lrand48();
}

EXPORT long sdrob_libc_mrand48(void) {
    return sdrob_is_isolated() ? sdrob_libc_jrand48(sdrob_statics()->rand48) : mrand48();
}

EXPORT void sdrob_libc_srand48(long seed) {
    unsigned short state[] = {0x330e, (unsigned short)seed, (unsigned short)(seed >> 16)};
    if (sdrob_is_isolated())
        memcpy(sdrob_statics()->rand48, state, sizeof state);
    else
        srand48(seed);
}
