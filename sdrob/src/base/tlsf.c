/* A pool is laid out as: the control table (in a heap's first pool only), a watermark, and blocks
 * up to its end. The descriptor knows that end, so there is no sentinel, and a pool's far pages
 * stay untouched until they are allocated.
 *
 * The rule that keeps damage inside the pools: a word of metadata is read once, into a local, and
 * is used as an address or a size only after read_block() has bounded it by the descriptor. */
#include "tlsf.h"

#include <assert.h>
#include <stdint.h>
#include <string.h>

/* Volatile, so that the compiler cannot read a word again after it has been checked. */
typedef volatile uintptr_t __attribute__((may_alias)) untrusted;

enum {
    COLUMN_BITS = 4,
    COLUMNS = 1 << COLUMN_BITS,
    LINEAR_BITS = 8, /* below 256 bytes, each size has a list of its own */
    ROWS = 38,
    HEADER_SIZE = 16,
    BLOCK_MIN = 32,
    WATERMARK_SIZE = 16,
    FREE_FLAG = 1,
    CACHED_FLAG = 2, /* in use as far as its neighbours know, but on a list of the cache */
    CACHED_BLOCK_MAX = TLSF_CACHED_MAX + HEADER_SIZE,
    CACHE_LISTS = CACHED_BLOCK_MAX / TLSF_ALIGNMENT + 1,
};

/* A row's column map means something only while the row's bit is set, and a list's head only
 * while its column's bit is, so that clearing `rows` empties the table. */
struct tlsf_control {
    untrusted rows;
    untrusted columns[ROWS];
    untrusted heads[ROWS][COLUMNS];
    untrusted anchor;
    untrusted cached_bytes;
    untrusted cached[CACHE_LISTS]; /* by size, linked through next_free */
    untrusted padding;
};

struct header {
    untrusted previous_size; /* 0 in a pool's first block */
    untrusted size;          /* with the header; the flags in the low bits */
    untrusted next_free;     /* the links are payload while the block is in use */
    untrusted previous_free;
} __attribute__((may_alias));

/* A trusted copy of a header. The block and its predecessor lie inside the pool. */
struct block {
    const struct tlsf_pool *pool;
    char *at;
    size_t size;
    size_t previous_size;
    bool free;
    bool cached;
};

struct size_class {
    unsigned row;
    unsigned column;
};

static_assert(sizeof(struct tlsf_control) % TLSF_ALIGNMENT == 0, "blocks follow the table");
static_assert(sizeof(struct tlsf_control) + WATERMARK_SIZE + CACHED_BLOCK_MAX + BLOCK_MIN <=
                  TLSF_POOL_MIN,
              "the smallest pool holds any block of the cache");
static_assert(sizeof(struct header) == BLOCK_MIN, "a free block holds its links");
static_assert(TLSF_ALIGNMENT << COLUMN_BITS == 1 << LINEAR_BITS, "row 0 has a column per size");
static_assert(TLSF_POOL_MAX >> (ROWS - 2) == 1 << LINEAR_BITS, "the last row is for the limit");

static uintptr_t round_up(uintptr_t value, size_t alignment) {
    return (value + alignment - 1) & ~(uintptr_t)(alignment - 1);
}

static uintptr_t bit(unsigned index) {
    return (uintptr_t)1 << index;
}

static unsigned highest_bit(size_t value) {
    return 63 - (unsigned)__builtin_clzl(value);
}

static unsigned lowest_bit(uintptr_t value) {
    return (unsigned)__builtin_ctzl(value);
}

/* Pools */

static char *pool_end(const struct tlsf_pool *pool) {
    return pool->base + pool->size;
}

/* The offset from which the pool still holds only zeros. */
static untrusted *watermark(const struct tlsf_pool *pool) {
    return (untrusted *)(pool->first - WATERMARK_SIZE);
}

static void raise_watermark(const struct tlsf_pool *pool, const char *end) {
    size_t offset = (size_t)(end - pool->base);
    if (offset > *watermark(pool))
        *watermark(pool) = offset;
}

/* How many pools begin at or below the address. */
static size_t pools_up_to(const struct tlsf *heap, uintptr_t address) {
    size_t low = 0;
    size_t high = heap->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if ((uintptr_t)heap->pools[middle].base <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static inline const struct tlsf_pool *find_pool(const struct tlsf *heap, uintptr_t address) {
    size_t count = heap->count == 1 ? 1 : pools_up_to(heap, address);
    if (count == 0)
        return NULL;
    const struct tlsf_pool *pool = &heap->pools[count - 1];
    return address - (uintptr_t)pool->base < pool->size ? pool : NULL;
}

static bool overlaps_pool(const struct tlsf *heap, const char *base, size_t size) {
    size_t count = pools_up_to(heap, (uintptr_t)base + size - 1);
    return count > 0 && (uintptr_t)pool_end(&heap->pools[count - 1]) > (uintptr_t)base;
}

static const struct tlsf_pool *record_pool(struct tlsf *heap, struct tlsf_pool pool) {
    size_t index = pools_up_to(heap, (uintptr_t)pool.base);
    if (index < heap->count)
        memmove(&heap->pools[index + 1], &heap->pools[index], (heap->count - index) * sizeof pool);
    heap->pools[index] = pool;
    heap->count++;
    return &heap->pools[index];
}

/* Blocks */

static struct header *header_of(const struct block *block) {
    return (struct header *)block->at;
}

static char *block_end(const struct block *block) {
    return block->at + block->size;
}

static bool is_last(const struct block *block) {
    return block_end(block) == pool_end(block->pool);
}

static inline bool read_block(const struct tlsf_pool *pool, uintptr_t address,
                              struct block *block) {
    size_t span = (size_t)(pool_end(pool) - pool->first);
    size_t offset = address - (uintptr_t)pool->first;
    if (offset > span - BLOCK_MIN || offset % TLSF_ALIGNMENT != 0)
        return false;
    block->pool = pool;
    block->at = pool->first + offset;
    uintptr_t word = header_of(block)->size;
    block->size = word & ~(uintptr_t)(FREE_FLAG | CACHED_FLAG);
    block->free = word & FREE_FLAG;
    block->cached = word & CACHED_FLAG;
    block->previous_size = header_of(block)->previous_size;
    return (block->size | block->previous_size) % TLSF_ALIGNMENT == 0 && block->size >= BLOCK_MIN &&
           block->size <= span - offset && block->previous_size <= offset &&
           (block->previous_size >= BLOCK_MIN || offset == 0);
}

static inline bool read_next(const struct block *block, struct block *next) {
    return read_block(block->pool, (uintptr_t)block_end(block), next) &&
           next->previous_size == block->size;
}

static inline bool read_previous(const struct block *block, struct block *previous) {
    return read_block(block->pool, (uintptr_t)block->at - block->previous_size, previous) &&
           previous->size == block->previous_size;
}

static inline bool read_free_block(const struct tlsf *heap, uintptr_t address,
                                   struct block *block) {
    const struct tlsf_pool *pool = find_pool(heap, address);
    return pool != NULL && read_block(pool, address, block) && block->free;
}

static inline enum tlsf_result read_allocation(const struct tlsf *heap, const void *address,
                                               struct block *block) {
    const struct tlsf_pool *pool = find_pool(heap, (uintptr_t)address);
    if (pool == NULL)
        return TLSF_FOREIGN;
    if (!read_block(pool, (uintptr_t)address - HEADER_SIZE, block) || block->free || block->cached)
        return TLSF_CORRUPT;
    return TLSF_OK;
}

/* Also sets the next block's previous_size. */
static inline void write_block(const struct block *block) {
    header_of(block)->previous_size = block->previous_size;
    header_of(block)->size = block->size | (block->free ? FREE_FLAG : 0);
    if (!is_last(block))
        *(untrusted *)block_end(block) = block->size;
}

/* Cuts the block after `size` bytes and returns the rest. Writes nothing. */
static inline struct block split(struct block *block, size_t size) {
    struct block rest = {block->pool, block->at + size, block->size - size, size, false, false};
    block->size = size;
    return rest;
}

/* Wipes the second header, so that a stale pointer to it is not taken for a block. */
static inline void join(struct block *first, const struct block *second) {
    header_of(second)->size = 0;
    first->size += second->size;
}

/* Free lists */

static inline struct size_class class_of(size_t size) {
    if (size < bit(LINEAR_BITS))
        return (struct size_class){0, (unsigned)(size / TLSF_ALIGNMENT)};
    unsigned top = highest_bit(size);
    return (struct size_class){top - LINEAR_BITS + 1, (size >> (top - COLUMN_BITS)) % COLUMNS};
}

/* The least size whose whole class is at least `size`. */
static size_t round_to_class(size_t size) {
    return size < bit(LINEAR_BITS) ? size : round_up(size, bit(highest_bit(size) - COLUMN_BITS));
}

static inline uintptr_t columns_of(const struct tlsf *heap, unsigned row) {
    return heap->control->rows & bit(row) ? heap->control->columns[row] % bit(COLUMNS) : 0;
}

static inline untrusted *head_of(const struct tlsf *heap, struct size_class class) {
    return &heap->control->heads[class.row][class.column];
}

static inline bool has_list(const struct tlsf *heap, struct size_class class) {
    return columns_of(heap, class.row) & bit(class.column);
}

static inline bool link_block(const struct tlsf *heap, struct block *block) {
    struct size_class class = class_of(block->size);
    uintptr_t columns = columns_of(heap, class.row);
    uintptr_t head = 0;
    if (columns & bit(class.column)) {
        struct block next;
        head = *head_of(heap, class);
        if (!read_free_block(heap, head, &next))
            return false;
        header_of(&next)->previous_free = (uintptr_t)block->at;
    }
    block->free = true;
    write_block(block);
    header_of(block)->next_free = head;
    header_of(block)->previous_free = 0;
    raise_watermark(block->pool, block->at + BLOCK_MIN);
    *head_of(heap, class) = (uintptr_t)block->at;
    heap->control->columns[class.row] = columns | bit(class.column);
    heap->control->rows |= bit(class.row);
    return true;
}

static inline bool unlink_block(const struct tlsf *heap, const struct block *block) {
    struct size_class class = class_of(block->size);
    uintptr_t self = (uintptr_t)block->at;
    uintptr_t next = header_of(block)->next_free;
    uintptr_t previous = header_of(block)->previous_free;
    struct block neighbour;

    untrusted *link = head_of(heap, class);
    if (previous != 0) {
        if (!read_free_block(heap, previous, &neighbour))
            return false;
        link = &header_of(&neighbour)->next_free;
    }
    if (*link != self)
        return false;
    if (next != 0) {
        if (!read_free_block(heap, next, &neighbour) ||
            header_of(&neighbour)->previous_free != self)
            return false;
        header_of(&neighbour)->previous_free = previous;
    } else if (previous == 0) {
        uintptr_t columns = columns_of(heap, class.row) & ~bit(class.column);
        heap->control->columns[class.row] = columns;
        if (columns == 0)
            heap->control->rows &= ~bit(class.row);
    }
    *link = next;
    return true;
}

static inline enum tlsf_result find_block(const struct tlsf *heap, size_t size,
                                          struct block *block) {
    /* The published search skips the request's own class, and so would never reuse a large block
     * for another request of the same size. */
    struct size_class class = class_of(size);
    if (has_list(heap, class)) {
        if (!read_free_block(heap, *head_of(heap, class), block))
            return TLSF_CORRUPT;
        if (block->size >= size)
            return TLSF_OK;
    }

    class = class_of(round_to_class(size));
    uintptr_t columns = columns_of(heap, class.row) & ~(bit(class.column) - 1);
    if (columns == 0) {
        uintptr_t rows = heap->control->rows & ~(bit(class.row + 1) - 1);
        if (rows == 0)
            return TLSF_NO_MEMORY;
        class.row = lowest_bit(rows);
        if (class.row >= ROWS)
            return TLSF_CORRUPT;
        columns = columns_of(heap, class.row);
        if (columns == 0)
            return TLSF_CORRUPT;
    }
    class.column = lowest_bit(columns);
    if (!read_free_block(heap, *head_of(heap, class), block) || block->size < size)
        return TLSF_CORRUPT;
    return TLSF_OK;
}

/* Marks an unlinked block as used, and frees what it has beyond `size`. The next block must be in
 * use. */
static inline bool use_block(const struct tlsf *heap, struct block *block, size_t size) {
    block->free = false;
    if (block->size - size >= BLOCK_MIN) {
        struct block rest = split(block, size);
        if (!link_block(heap, &rest))
            return false;
    }
    write_block(block);
    raise_watermark(block->pool, block_end(block));
    return true;
}

/* Grows the block over the next one, if that is free and makes it at least `size` bytes. */
static inline bool absorb_next(const struct tlsf *heap, struct block *block, size_t size) {
    struct block next;
    if (is_last(block))
        return true;
    if (!read_next(block, &next))
        return false;
    if (!next.free || block->size + next.size < size)
        return true;
    if (!unlink_block(heap, &next))
        return false;
    join(block, &next);
    return true;
}

static inline bool absorb_previous(const struct tlsf *heap, struct block *block) {
    struct block previous;
    if (block->previous_size == 0)
        return true;
    if (!read_previous(block, &previous))
        return false;
    if (!previous.free)
        return true;
    if (!unlink_block(heap, &previous))
        return false;
    join(&previous, block);
    *block = previous;
    return true;
}

/* Requests */

static bool valid_alignment(size_t alignment) {
    return (alignment & (alignment - 1)) == 0;
}

static size_t block_size_for(size_t size) {
    size_t rounded = round_up(size, TLSF_ALIGNMENT) + HEADER_SIZE;
    return rounded < BLOCK_MIN ? BLOCK_MIN : rounded;
}

/* The size of a free block that can hold the request wherever it lies, or 0 if none can. */
static size_t search_size_for(size_t size, size_t alignment) {
    if (size > TLSF_POOL_MAX || alignment > TLSF_POOL_MAX)
        return 0;
    size_t total = block_size_for(size) + (alignment > TLSF_ALIGNMENT ? alignment + BLOCK_MIN : 0);
    return total < TLSF_POOL_MAX ? total : 0;
}

/* Frees the front of an unlinked block, so that the payload of the rest is aligned. */
static bool align_block(const struct tlsf *heap, struct block *block, size_t alignment) {
    uintptr_t payload = (uintptr_t)block->at + HEADER_SIZE;
    if (payload % alignment == 0)
        return true;
    struct block front = *block;
    *block = split(&front, round_up(payload + BLOCK_MIN, alignment) - payload);
    return link_block(heap, &front);
}

static size_t dirty_bytes(const struct block *block, size_t size) {
    size_t offset = (size_t)(block->at + HEADER_SIZE - block->pool->base);
    size_t mark = *watermark(block->pool);
    if (mark <= offset)
        return 0;
    return mark - offset < size ? mark - offset : size;
}

__attribute__((flatten)) enum tlsf_result
tlsf_alloc(const struct tlsf *heap, size_t size, size_t alignment, void **address, size_t *dirty) {
    if (!valid_alignment(alignment))
        return TLSF_INVALID;
    size_t search_size = search_size_for(size, alignment);
    if (search_size == 0 || heap->count == 0)
        return TLSF_NO_MEMORY;

    struct block block;
    enum tlsf_result result = find_block(heap, search_size, &block);
    if (result != TLSF_OK)
        return result;
    if (!unlink_block(heap, &block))
        return TLSF_CORRUPT;
    if (alignment > TLSF_ALIGNMENT && !align_block(heap, &block, alignment))
        return TLSF_CORRUPT;
    if (dirty != NULL)
        *dirty = dirty_bytes(&block, size);
    if (!use_block(heap, &block, block_size_for(size)))
        return TLSF_CORRUPT;
    *address = block.at + HEADER_SIZE;
    return TLSF_OK;
}

/* The pages inside the free block that the freed block, or the header after it, used to touch. */
static struct tlsf_span idle_pages(const struct block *freed, const struct block *whole) {
    uintptr_t page_mask = ~(uintptr_t)(TLSF_PAGE_SIZE - 1);
    uintptr_t start = (uintptr_t)freed->at & page_mask;
    uintptr_t end = round_up((uintptr_t)block_end(freed) + BLOCK_MIN, TLSF_PAGE_SIZE);
    uintptr_t lowest = round_up((uintptr_t)whole->at + BLOCK_MIN, TLSF_PAGE_SIZE);
    uintptr_t highest = (uintptr_t)block_end(whole) & page_mask;
    start = start > lowest ? start : lowest;
    end = end < highest ? end : highest;
    if (start >= end)
        return (struct tlsf_span){NULL, 0};
    return (struct tlsf_span){whole->at + (start - (uintptr_t)whole->at), end - start};
}

__attribute__((flatten)) enum tlsf_result tlsf_free(const struct tlsf *heap, void *address,
                                                    struct tlsf_span *idle) {
    struct block freed;
    if (idle != NULL)
        *idle = (struct tlsf_span){NULL, 0};
    enum tlsf_result result = read_allocation(heap, address, &freed);
    if (result != TLSF_OK)
        return result;

    struct block whole = freed;
    if (!absorb_next(heap, &whole, 0) || !absorb_previous(heap, &whole) ||
        !link_block(heap, &whole))
        return TLSF_CORRUPT;
    if (idle != NULL)
        *idle = idle_pages(&freed, &whole);
    return TLSF_OK;
}

enum tlsf_result tlsf_realloc(const struct tlsf *heap, void **address, size_t size) {
    struct block block;
    void *old = *address;
    enum tlsf_result result = read_allocation(heap, old, &block);
    if (result != TLSF_OK)
        return result;
    size_t needed = search_size_for(size, 0);
    if (needed == 0)
        return TLSF_NO_MEMORY;

    if (!absorb_next(heap, &block, needed))
        return TLSF_CORRUPT;
    if (block.size >= needed)
        return use_block(heap, &block, needed) ? TLSF_OK : TLSF_CORRUPT;

    void *moved;
    result = tlsf_alloc(heap, size, 0, &moved, NULL);
    if (result != TLSF_OK)
        return result;
    /* In a damaged heap the two may overlap. */
    memmove(moved, old, block.size - HEADER_SIZE);
    *address = moved;
    return tlsf_free(heap, old, NULL);
}

enum tlsf_result tlsf_usable_size(const struct tlsf *heap, const void *address, size_t *size) {
    struct block block;
    struct block next;
    enum tlsf_result result = read_allocation(heap, address, &block);
    if (result != TLSF_OK)
        return result;
    if (!is_last(&block) && !read_next(&block, &next))
        return TLSF_CORRUPT;
    *size = block.size - HEADER_SIZE;
    return TLSF_OK;
}

/* The cache. Its blocks are all in the pool that holds the control table. */

/* Whether a block of that size, which is at most CACHED_BLOCK_MAX, can lie at the address. */
static inline bool fits_home(const struct tlsf *heap, uintptr_t address, size_t size) {
    uintptr_t offset = address - (uintptr_t)(heap->control + 1) - WATERMARK_SIZE;
    return offset <= heap->home_span - size && offset % TLSF_ALIGNMENT == 0;
}

static inline enum tlsf_result pop_cached(const struct tlsf *heap, size_t size, void **address) {
    untrusted *head = &heap->control->cached[size / TLSF_ALIGNMENT];
    uintptr_t at = *head;
    if (at == 0)
        return TLSF_NO_MEMORY;
    struct header *header = (struct header *)at; // NOLINT(performance-no-int-to-ptr): checked next
    if (!fits_home(heap, at, size) || header->size != (size | CACHED_FLAG))
        return TLSF_CORRUPT;
    header->size = size;
    *head = header->next_free;
    heap->control->cached_bytes -= size;
    *address = (char *)header + HEADER_SIZE;
    return TLSF_OK;
}

void *tlsf_take_cached(const struct tlsf *heap, size_t size) {
    void *address = NULL;
    if (size <= TLSF_CACHED_MAX)
        pop_cached(heap, block_size_for(size), &address);
    return address;
}

enum tlsf_result tlsf_alloc_cached(const struct tlsf *heap, size_t size, void **address) {
    enum tlsf_result result = TLSF_NO_MEMORY;
    if (size <= TLSF_CACHED_MAX)
        result = pop_cached(heap, block_size_for(size), address);
    return result == TLSF_NO_MEMORY ? tlsf_alloc(heap, size, 0, address, NULL) : result;
}

enum tlsf_result tlsf_free_cached(const struct tlsf *heap, void *address) {
    struct header *header = (struct header *)((char *)address - HEADER_SIZE);
    if (!fits_home(heap, (uintptr_t)header, BLOCK_MIN))
        return TLSF_FOREIGN;
    /* A flag, or anything else that is odd, leaves the block to the checks of tlsf_free. */
    size_t size = header->size;
    if (size - BLOCK_MIN > CACHED_BLOCK_MAX - BLOCK_MIN || size % TLSF_ALIGNMENT != 0 ||
        !fits_home(heap, (uintptr_t)header, size + BLOCK_MIN) ||
        *(untrusted *)((char *)header + size) != size)
        return TLSF_FOREIGN;
    untrusted *head = &heap->control->cached[size / TLSF_ALIGNMENT];
    header->size = size | CACHED_FLAG;
    header->next_free = *head;
    *head = (uintptr_t)header;
    return (heap->control->cached_bytes += size) > TLSF_CACHE_LIMIT ? tlsf_flush(heap) : TLSF_OK;
}

enum tlsf_result tlsf_flush(const struct tlsf *heap) {
    size_t most_blocks = heap->home_span / BLOCK_MIN;
    for (size_t size = BLOCK_MIN; size <= CACHED_BLOCK_MAX; size += TLSF_ALIGNMENT) {
        void *address;
        enum tlsf_result result;
        while ((result = pop_cached(heap, size, &address)) != TLSF_NO_MEMORY)
            if (result != TLSF_OK || most_blocks-- == 0 ||
                tlsf_free(heap, address, NULL) != TLSF_OK)
                return TLSF_CORRUPT;
    }
    heap->control->cached_bytes = 0;
    return TLSF_OK;
}

void **tlsf_anchor(const struct tlsf *heap) {
    return (void **)&heap->control->anchor;
}

/* Adding and removing pools */

static bool valid_pool(const void *base, size_t size) {
    return base != NULL && ((uintptr_t)base | size) % TLSF_ALIGNMENT == 0 &&
           size >= TLSF_POOL_MIN && size <= TLSF_POOL_MAX && (uintptr_t)base <= UINTPTR_MAX - size;
}

static enum tlsf_result open_pool(struct tlsf *heap, char *base, size_t size, size_t reserved,
                                  bool zeroed) {
    const struct tlsf_pool *pool =
        record_pool(heap, (struct tlsf_pool){base, size, base + reserved + WATERMARK_SIZE});
    struct block block = {pool, pool->first, (size_t)(pool_end(pool) - pool->first),
                          0,    true,        false};
    *watermark(pool) = zeroed ? 0 : size;
    return link_block(heap, &block) ? TLSF_OK : TLSF_CORRUPT;
}

enum tlsf_result tlsf_init(struct tlsf *heap, struct tlsf_pool *table, size_t capacity, void *base,
                           size_t size, bool zeroed) {
    if (!valid_pool(base, size))
        return TLSF_INVALID;
    if (capacity == 0)
        return TLSF_FULL;
    size_t home_span = size - sizeof(struct tlsf_control) - WATERMARK_SIZE;
    *heap = (struct tlsf){base, table, 0, capacity, home_span};
    heap->control->rows = heap->control->anchor = heap->control->cached_bytes = 0;
    memset((void *)heap->control->cached, 0, sizeof heap->control->cached);
    return open_pool(heap, base, size, sizeof(struct tlsf_control), zeroed);
}

enum tlsf_result tlsf_add_pool(struct tlsf *heap, void *base, size_t size, bool zeroed) {
    if (heap->count == 0 || !valid_pool(base, size) || overlaps_pool(heap, base, size))
        return TLSF_INVALID;
    if (heap->count == heap->capacity)
        return TLSF_FULL;
    return open_pool(heap, base, size, 0, zeroed);
}

enum tlsf_result tlsf_remove_pool(struct tlsf *heap, void *base) {
    struct block block;
    const struct tlsf_pool *pool = find_pool(heap, (uintptr_t)base);
    if (pool == NULL || pool->base != base)
        return TLSF_FOREIGN;
    if (!read_block(pool, (uintptr_t)pool->first, &block))
        return TLSF_CORRUPT;
    if (base == heap->control || !block.free || !is_last(&block))
        return TLSF_INVALID;
    if (!unlink_block(heap, &block))
        return TLSF_CORRUPT;
    size_t index = (size_t)(pool - heap->pools);
    heap->count--;
    memmove(&heap->pools[index], pool + 1, (heap->count - index) * sizeof *pool);
    return TLSF_OK;
}

size_t tlsf_pool_size_for(size_t size, size_t alignment) {
    size_t search_size = search_size_for(size, alignment);
    if (search_size == 0 || !valid_alignment(alignment))
        return 0;
    size_t total = round_to_class(search_size) + sizeof(struct tlsf_control) + WATERMARK_SIZE;
    return total <= TLSF_POOL_MAX ? round_up(total, TLSF_PAGE_SIZE) : 0;
}

const struct tlsf_pool *tlsf_pool_of(const struct tlsf *heap, const void *address) {
    return find_pool(heap, (uintptr_t)address);
}

/* Validating and merging. A walk over a pool ends because each step advances by at least
 * BLOCK_MIN, and a walk over a list because it may visit no more blocks than are free. */

struct census {
    size_t used;
    size_t free;
};

static bool check_pool(const struct tlsf_pool *pool, struct census *census) {
    struct block block;
    struct block next;
    if (*watermark(pool) > pool->size || !read_block(pool, (uintptr_t)pool->first, &block))
        return false;
    for (;; block = next) {
        if (block.cached)
            return false;
        if (block.free)
            census->free++;
        else
            census->used++;
        if (is_last(&block))
            return true;
        if (!read_next(&block, &next) || (block.free && next.free))
            return false;
    }
}

static bool check_list(const struct tlsf *heap, struct size_class class, size_t *unlisted) {
    uintptr_t previous = 0;
    uintptr_t address = *head_of(heap, class);
    do {
        struct block block;
        if (*unlisted == 0 || !read_free_block(heap, address, &block))
            return false;
        struct size_class actual = class_of(block.size);
        if (actual.row != class.row || actual.column != class.column ||
            header_of(&block)->previous_free != previous)
            return false;
        --*unlisted;
        previous = address;
        address = header_of(&block)->next_free;
    } while (address != 0);
    return true;
}

enum tlsf_result tlsf_check(const struct tlsf *heap, size_t *allocations) {
    struct census census = {0, 0};
    if (heap->count == 0)
        return TLSF_INVALID;
    for (size_t i = 0; i < heap->count; i++)
        if (!check_pool(&heap->pools[i], &census))
            return TLSF_CORRUPT;

    for (uintptr_t rows = heap->control->rows; rows != 0; rows &= rows - 1) {
        unsigned row = lowest_bit(rows);
        uintptr_t columns = row < ROWS ? columns_of(heap, row) : 0;
        if (columns == 0)
            return TLSF_CORRUPT;
        for (; columns != 0; columns &= columns - 1)
            if (!check_list(heap, (struct size_class){row, lowest_bit(columns)}, &census.free))
                return TLSF_CORRUPT;
    }
    if (census.free != 0)
        return TLSF_CORRUPT;
    if (allocations != NULL)
        *allocations = census.used;
    return TLSF_OK;
}

/* The heads are all that linking a block relies on; a full check would cost as much as the
 * parent is large. */
static bool check_heads(const struct tlsf *heap) {
    struct block block;
    for (unsigned row = 0; row < ROWS; row++)
        for (uintptr_t columns = columns_of(heap, row); columns != 0; columns &= columns - 1)
            if (!read_free_block(heap, heap->control->heads[row][lowest_bit(columns)], &block))
                return false;
    return true;
}

/* No link of the child's survives: its free blocks are found by walking the pool. */
static bool adopt_pool(const struct tlsf *heap, const struct tlsf_pool *pool) {
    /* The child may have written anywhere, so nothing of it counts as zero. */
    *watermark(pool) = pool->size;
    struct block block;
    for (char *at = pool->first; at != pool_end(pool); at = block_end(&block))
        if (!read_block(pool, (uintptr_t)at, &block) || (block.free && !link_block(heap, &block)))
            return false;
    return true;
}

enum tlsf_result tlsf_merge(struct tlsf *parent, struct tlsf *child) {
    if (parent->count == 0)
        return TLSF_INVALID;
    for (size_t i = 0; i < child->count; i++)
        if (overlaps_pool(parent, child->pools[i].base, child->pools[i].size))
            return TLSF_INVALID;
    if (child->count > parent->capacity - parent->count)
        return TLSF_FULL;
    enum tlsf_result result = tlsf_check(child, NULL);
    if (result != TLSF_OK)
        return result;
    if (!check_heads(parent))
        return TLSF_CORRUPT;

    /* Adopting can fail only if someone writes to the pools meanwhile. Every pool still moves, so
     * that each has exactly one owner. */
    for (size_t i = 0; i < child->count; i++)
        if (!adopt_pool(parent, record_pool(parent, child->pools[i])))
            result = TLSF_CORRUPT;
    child->control = NULL;
    child->count = 0;
    return result;
}
