/* In a domain, the malloc family uses that domain's heap. */
#include "checked.h"
#include "../wrap.h"

#include <malloc.h>
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* From this size, calloc asks the monitor, which leaves pages alone that were never used. */
#define LARGE ((size_t)128 << 10)

static void *or_enomem(void *block) {
    if (!block)
        errno = ENOMEM;
    return block;
}

static void *allocate(size_t size) {
    return in_domain() ? or_enomem(sdrob_current_alloc(size, alignof(max_align_t))) : malloc(size);
}

/* Root may hold blocks of a heap that was merged into it. */
static bool is_ours(const void *block) {
    return in_domain() || sdrob_is_heap(block);
}

static void *resize(void *block, size_t size) {
    if (!block)
        return allocate(size);
    if (!is_ours(block))
        return realloc(block, size);
    if (size > 0)
        return or_enomem(sdrob_current_realloc(block, size));
    sdrob_current_free(block);
    return NULL;
}

static bool is_power_of_two(size_t value) {
    return value != 0 && (value & (value - 1)) == 0;
}

static void *allocate_aligned(size_t alignment, size_t size) {
    return sdrob_current_alloc(size,
                               alignment < alignof(max_align_t) ? alignof(max_align_t) : alignment);
}

static char *duplicate(const char *text, size_t length) {
    char *copy = allocate(length + 1);
    if (!copy)
        return NULL;
    memcpy(copy, text, length);
    copy[length] = '\0';
    return copy;
}

EXPORT void *sdrob_libc_malloc(size_t size) {
    return allocate(size);
}

EXPORT void sdrob_libc_free(void *block) {
    if (block && is_ours(block))
        sdrob_current_free(block);
    else if (block)
        free(block);
}

EXPORT void *sdrob_libc_calloc(size_t count, size_t size) {
    if (!in_domain())
        return calloc(count, size);
    size_t total;
    if (__builtin_mul_overflow(count, size, &total) || total >= LARGE)
        return or_enomem(sdrob_calloc(SDROB_SELF, count, size));
    void *block = allocate(total);
    return block ? memset(block, 0, total) : NULL;
}

EXPORT void *sdrob_libc_realloc(void *block, size_t size) {
    return resize(block, size);
}

EXPORT void *sdrob_libc_reallocarray(void *block, size_t count, size_t size) {
    size_t total;
    return __builtin_mul_overflow(count, size, &total) ? or_enomem(NULL) : resize(block, total);
}

EXPORT void *sdrob_libc_memalign(size_t alignment, size_t size) {
    if (!in_domain())
        return memalign(alignment, size);
    if (is_power_of_two(alignment))
        return or_enomem(allocate_aligned(alignment, size));
    errno = EINVAL;
    return NULL;
}

EXPORT void *sdrob_libc_aligned_alloc(size_t alignment, size_t size) {
    return in_domain() ? sdrob_libc_memalign(alignment, size) : aligned_alloc(alignment, size);
}

EXPORT int sdrob_libc_posix_memalign(void **result, size_t alignment, size_t size) {
    if (!in_domain())
        return posix_memalign(result, alignment, size);
    if (!is_power_of_two(alignment) || alignment < sizeof(void *))
        return EINVAL;
    void *block = allocate_aligned(alignment, size);
    if (!block)
        return ENOMEM;
    *result = block;
    return 0;
}

EXPORT void *sdrob_libc_valloc(size_t size) {
    return sdrob_libc_memalign((size_t)getpagesize(), size);
}

EXPORT size_t sdrob_libc_malloc_usable_size(void *block) {
    if (!block)
        return 0;
    return is_ours(block) ? sdrob_current_usable_size(block) : malloc_usable_size(block);
}

EXPORT char *sdrob_libc_strdup(const char *text) {
    return duplicate(text, strlen(text));
}

EXPORT char *sdrob_libc_strndup(const char *text, size_t limit) {
    return duplicate(text, strnlen(text, limit));
}
