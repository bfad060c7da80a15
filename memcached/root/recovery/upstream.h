/* What rebuilding the cache needs of upstream's private variables. */
#ifndef RECOVERY_UPSTREAM_H
#define RECOVERY_UPSTREAM_H

/* slabs.inc: adds a page to a class or the pool; and for a fixed arena, skips the first pages. */
bool upstream_adopt_page(void *page, unsigned class_id);
void upstream_use_pages_after(size_t count);

/* items.inc */
void upstream_set_lru(unsigned id, item *head, item *tail);

#endif
