/* A two-level segregated fit allocator (Masmano, Ripoll, Crespo and Real, ECRTS 2004) whose
 * metadata is untrusted.
 *
 * A heap is a trusted descriptor, struct tlsf, and the pools that it names. All other state lives
 * in the pools, where a domain can overwrite it. Whatever the pools hold, and even if they change
 * during a call, no function here touches memory outside them, returns a range outside them, or
 * fails to end. Damage that is noticed is TLSF_CORRUPT; the heap should then be discarded.
 *
 * Functions that take a const descriptor write only to the pools and to their output arguments,
 * so they can run with a domain's rights. Nothing here locks, sets errno or makes a system call. */
#ifndef SDROB_TLSF_H
#define SDROB_TLSF_H

#include <stdbool.h>
#include <stddef.h>

#define TLSF_ALIGNMENT ((size_t)16)
#define TLSF_PAGE_SIZE ((size_t)4096)
#define TLSF_POOL_MIN (2 * TLSF_PAGE_SIZE)
#define TLSF_POOL_MAX ((size_t)1 << 44)
#define TLSF_CACHED_MAX 1024
#define TLSF_CACHE_LIMIT ((size_t)512 << 10)

enum tlsf_result {
    TLSF_OK,
    TLSF_NO_MEMORY, /* no free block is large enough: add a pool of tlsf_pool_size_for() */
    TLSF_FOREIGN,   /* the address is in none of the pools */
    TLSF_CORRUPT,   /* damaged metadata, a double free, or an address that is not a block's */
    TLSF_INVALID,   /* a bad alignment, or a pool that is misaligned, mis-sized or overlapping */
    TLSF_FULL,      /* the descriptor's pool table has no room */
};

struct tlsf_pool {
    char *base;
    size_t size;
    char *first; /* the first block */
};

/* The owner may move the pool table to a larger array at any time between calls. */
struct tlsf {
    struct tlsf_control *control; /* in the pool given to tlsf_init */
    struct tlsf_pool *pools;      /* sorted by address */
    size_t count;
    size_t capacity;
    size_t home_span; /* the bytes for blocks in the pool given to tlsf_init */
};

struct tlsf_span {
    void *start;
    size_t size;
};

/* Makes an empty heap of one pool, in constant time; call it again to discard a heap. `table` is
 * trusted storage for `capacity` pools. Base and size are multiples of TLSF_ALIGNMENT. `zeroed`
 * promises that the pool holds only zeros, as a new mapping does. At most the pool's first two
 * pages are touched. */
enum tlsf_result tlsf_init(struct tlsf *heap, struct tlsf_pool *table, size_t capacity, void *base,
                           size_t size, bool zeroed);

/* After TLSF_OK or TLSF_CORRUPT the pool belongs to the heap. */
enum tlsf_result tlsf_add_pool(struct tlsf *heap, void *base, size_t size, bool zeroed);

/* Takes the pool at `base` out of the heap. TLSF_INVALID if it holds an allocation or is the pool
 * given to tlsf_init. */
enum tlsf_result tlsf_remove_pool(struct tlsf *heap, void *base);

/* The size, in whole pages, of a new pool (a heap's first included) that is sure to satisfy the
 * request, or 0 if none can. */
size_t tlsf_pool_size_for(size_t size, size_t alignment);

/* The pool that holds the address, or NULL. Valid until the pool table next changes. */
const struct tlsf_pool *tlsf_pool_of(const struct tlsf *heap, const void *address);

/* `alignment` is 0 or a power of two. A size of 0 gives a distinct block. If `dirty` is not NULL
 * it receives how many leading bytes of the `size` may be non-zero: all that calloc must clear. */
enum tlsf_result tlsf_alloc(const struct tlsf *heap, size_t size, size_t alignment, void **address,
                            size_t *dirty);

/* If `idle` is not NULL it receives the whole pages, perhaps none, that this call left without
 * data or metadata. Until the heap's next call they may be given back with MADV_DONTNEED. */
enum tlsf_result tlsf_free(const struct tlsf *heap, void *address, struct tlsf_span *idle);

/* Resizes *address, in place where it can. After TLSF_NO_MEMORY the block is as it was. */
enum tlsf_result tlsf_realloc(const struct tlsf *heap, void **address, size_t size);

enum tlsf_result tlsf_usable_size(const struct tlsf *heap, const void *address, size_t *size);

/* A cache in front of the above, for a heap that has a pool. It keeps freed blocks of up to
 * TLSF_CACHED_MAX bytes on a list per size, without joining them to their neighbours, and flushes
 * itself when they exceed TLSF_CACHE_LIMIT. Until then they cannot be freed again. tlsf_free_cached
 * gives TLSF_FOREIGN for a block that is not for the cache. */
enum tlsf_result tlsf_alloc_cached(const struct tlsf *heap, size_t size, void **address);
enum tlsf_result tlsf_free_cached(const struct tlsf *heap, void *address);
enum tlsf_result tlsf_flush(const struct tlsf *heap);

/* The first step of tlsf_alloc_cached alone. NULL, with no change, for an empty or damaged list. */
void *tlsf_take_cached(const struct tlsf *heap, size_t size);

/* A word for the heap's user, as untrusted as the rest. It is NULL after tlsf_init. */
void **tlsf_anchor(const struct tlsf *heap);

/* Validates every block and free list, in time linear in the number of blocks. The cache must be
 * empty. If `allocations` is not NULL it receives the number of blocks in use. */
enum tlsf_result tlsf_check(const struct tlsf *heap, size_t *allocations);

/* Moves all of the child's pools, with their allocations, to the parent, and leaves the child's
 * descriptor without pools. The child must no longer be able to write to them. A child that
 * fails tlsf_check, or does not fit the parent's table, is refused with both heaps unchanged. */
enum tlsf_result tlsf_merge(struct tlsf *parent, struct tlsf *child);

#endif
