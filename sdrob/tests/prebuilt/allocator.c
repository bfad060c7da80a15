/* Stands in for libc's allocator, with symbols that have no version, as jemalloc does. */
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define HEADER 16

static _Alignas(HEADER) char arena[1 << 24];
static _Atomic size_t used;

bool allocator_owns(const void *block);
bool allocator_owns(const void *block) {
    return (uintptr_t)block - (uintptr_t)arena < sizeof arena;
}

void *malloc(size_t size) {
    size_t room = HEADER + (size + HEADER - 1) / HEADER * HEADER, end = used += room;
    if (end > sizeof arena)
        abort();
    return (char *)memcpy(arena + end - room, &size, sizeof size) + HEADER;
}

void *calloc(size_t count, size_t size) {
    return malloc(count * size);
}

void free(void *block) {
    if (block != NULL && !allocator_owns(block))
        abort();
}

void *realloc(void *block, size_t size) {
    size_t old = 0;
    free(block);
    if (block != NULL)
        memcpy(&old, (char *)block - HEADER, sizeof old);
    void *moved = malloc(size);
    return block != NULL ? memcpy(moved, block, old < size ? old : size) : moved;
}
