#include "root/recovery/arena.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>

#include "memcached.h"

#include "root/base/fail.h"
#include "root/base/huge_pages.h"
#include "root/base/launch.h"
#include "root/base/worker.h"
#include "root/recovery/state.h"
#include "root/recovery/upstream.h"

#define PAGE_SIZE_OF_SLABS ((size_t)settings.slab_page_size)

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif

struct arena arena;
static int memory = -1;
static char *place;
static uint16_t *table; /* a page's class and a check, or 0 if it is absent */
static size_t capacity;
static size_t first_absent; /* or below it */

static bool map(size_t first, size_t count) {
    char *start = place + first * PAGE_SIZE_OF_SLABS;
    size_t size = count * PAGE_SIZE_OF_SLABS;
    char *mapping = mmap(start, size, PROT_READ | PROT_WRITE, MAP_SHARED, memory,
                         (off_t)(first * PAGE_SIZE_OF_SLABS));
    if (mapping != start && mapping != MAP_FAILED) {
        munmap(mapping, size);
        errno = EADDRINUSE;
    }
    return mapping == start;
}

/* To reserve room for growth would count against `ulimit -v` and -k. Instead the arena starts at a
 * random place from 3/8 to 7/16 of the address space, which the kernel fills last. */
bool arena_reserve(void) {
    uintptr_t sixteenth = (uintptr_t)1 << (60 - __builtin_clzl((uintptr_t)&sixteenth));
    uintptr_t random = 0;
    if (getrandom(&random, sizeof(random), 0) < 0)
        return false;
    place = (char *)((6 * sixteenth + random % sixteenth) & -HUGE_PAGE);
    memory = launch_inherited("SLABS");
    if (memory < 0) {
        memory = memfd_create("sdrob-slabs", 0);
        if (memory < 0)
            return false;
        launch_bequeath("SLABS", memory);
    }
    return map(0, 1) && munmap(place, PAGE_SIZE_OF_SLABS) == 0;
}

void arena_forget_pages(void) {
    memset(table, 0, arena.pages * sizeof(*table));
}

static size_t pages_in_memfd(void) {
    size_t pages = (size_t)lseek(memory, 0, SEEK_END) / PAGE_SIZE_OF_SLABS;
    return pages < capacity ? pages : capacity;
}

static bool resize(size_t pages) {
    return ftruncate(memory, (off_t)(pages * PAGE_SIZE_OF_SLABS)) == 0;
}

/* Domains read this without a lock. The arena never shrinks: a released page reads as zeros. */
static void show_to_domains(void) {
    lookup_hint.slabs = arena.base;
    __atomic_store_n(&lookup_hint.slabs_size, arena.pages * PAGE_SIZE_OF_SLABS, __ATOMIC_RELEASE);
}

void arena_open(void *restart_file, bool preallocate, bool keep) {
    table = state_page_table(&capacity);
    arena.fixed = restart_file != NULL || preallocate;
    arena.base = restart_file != NULL ? restart_file : place;
    arena.pages = arena.fixed ? settings.maxbytes / PAGE_SIZE_OF_SLABS : pages_in_memfd();
    if (arena.pages > capacity)
        fail_to_start("recovery cannot keep that much memory; use -o sdrob_recover=off");
    if (!keep)
        arena_forget_pages();
    if (!keep && !arena.fixed)
        arena.pages = 0;
    show_to_domains();
    if (restart_file != NULL)
        return;
    if ((!keep && !resize(0)) || !resize(arena.pages) || (arena.pages > 0 && !map(0, arena.pages)))
        fail_to_start("cannot map the slabs: %s", strerror(errno));
    if (preallocate)
        madvise(arena.base, arena.pages * PAGE_SIZE_OF_SLABS, MADV_HUGEPAGE);
}

char *arena_page(size_t number) {
    return arena.base + number * PAGE_SIZE_OF_SLABS;
}

static size_t number_of(const void *address) {
    return ((uintptr_t)address - (uintptr_t)arena.base) / PAGE_SIZE_OF_SLABS;
}

bool recovery_keeps(const void *address) {
    return number_of(address) < arena.pages;
}

/* The check covers the page's number, so that a copy of a neighbour's entry is no entry. */
static uint16_t entry_for(size_t number, int class_id) {
    return (uint16_t)((0x80 | (number ^ (unsigned)class_id)) << 8 | (unsigned)class_id);
}

void arena_set_class(size_t number, int class_id) {
    table[number] = entry_for(number, class_id);
}

void *arena_add_page(void) {
    while (first_absent < arena.pages && table[first_absent] != 0)
        first_absent++;
    if (first_absent == arena.pages) {
        if (arena.pages == capacity || !resize(arena.pages + 1) || !map(arena.pages, 1))
            return NULL;
        arena.pages++;
        show_to_domains();
    }
    arena_set_class(first_absent, SLAB_GLOBAL_PAGE_POOL);
    return arena_page(first_absent++);
}

void arena_release_page(void *page) {
    size_t number = number_of(page);
    table[number] = 0;
    if (number < first_absent)
        first_absent = number;
    fallocate(memory, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
              (off_t)(number * PAGE_SIZE_OF_SLABS), (off_t)PAGE_SIZE_OF_SLABS);
}

/* Shared memory gets no huge pages by itself. Each is made when its second half comes into use. */
static void make_resident(char *page) {
    char *before = page - PAGE_SIZE_OF_SLABS;
    if ((uintptr_t)before % HUGE_PAGE == 0 && recovery_keeps(before) &&
        table[number_of(before)] != 0)
        huge_pages_make(before);
    /* One call is cheaper than a fault for each 4 KiB. */
    madvise(page, PAGE_SIZE_OF_SLABS, MADV_POPULATE_WRITE);
}

/* In this order, since a page that was lost to damage may still hold items whose seals are good. */
void recovery_clear_page(void *page, size_t size, unsigned class_id) {
    if (recovery_keeps(page) && class_id != SLAB_GLOBAL_PAGE_POOL)
        make_resident(page);
    memset(page, 0, size);
    atomic_signal_fence(memory_order_seq_cst);
    if (recovery_keeps(page))
        arena_set_class(number_of(page), (int)class_id);
}

size_t recovery_page_stride(size_t size) {
    return arena.base != NULL ? PAGE_SIZE_OF_SLABS : size;
}

int arena_class(size_t number) {
    int class_id = (uint8_t)table[number];
    if (table[number] == 0)
        return PAGE_ABSENT;
    bool is_whole =
        table[number] == entry_for(number, class_id) && class_id <= upstream_last_class();
    return is_whole ? class_id : SLAB_GLOBAL_PAGE_POOL;
}

size_t arena_slot_size(const void *address, int *class_id) {
    if (!recovery_keeps(address) || (*class_id = arena_class(number_of(address))) < POWER_SMALLEST)
        return 0;
    size_t size = slabs_size(*class_id);
    size_t offset = (size_t)((const char *)address - arena_page(number_of(address)));
    return offset % size == 0 && offset + size <= PAGE_SIZE_OF_SLABS ? size : 0;
}
