/* The slab pages, in memory that outlasts execve: a memfd, or upstream's restart file. They are
 * mapped in one piece, so a page's number follows from its address. */
#ifndef ARENA_H
#define ARENA_H

#include <stdbool.h>
#include <stddef.h>

#define PAGE_ABSENT (-1)

struct arena {
    char *base; /* NULL if recovery is off */
    size_t pages;
    bool fixed; /* upstream hands the pages out itself, with -L and -e */
};
extern struct arena arena;

/* Makes or inherits the memfd and finds it a place. False, with errno set, if that fails. */
bool arena_reserve(void);

/* `restart_file` is upstream's mapping, or NULL. Unless `keep`, the arena starts with no pages. */
void arena_open(void *restart_file, bool preallocate, bool keep);
void arena_forget_pages(void);

/* For an arena that is not fixed. */
void *arena_add_page(void);
void arena_release_page(void *page);

char *arena_page(size_t number);

/* A slab class that exists, SLAB_GLOBAL_PAGE_POOL or PAGE_ABSENT. */
int arena_class(size_t number);
void arena_set_class(size_t number, int class_id);

/* The size of the slot that starts at `address`, or 0 if none does. */
size_t arena_slot_size(const void *address, int *class_id);

#endif
