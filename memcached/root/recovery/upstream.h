/* What rebuilding the cache needs of upstream's private variables. */
#ifndef RECOVERY_UPSTREAM_H
#define RECOVERY_UPSTREAM_H

/* slabs.inc: adds a page to a class or the pool; and for a fixed arena, skips the first pages. */
bool upstream_adopt_page(void *page, unsigned class_id);
void upstream_use_pages_after(size_t count);

/* slabs.inc. Not slabs_class_check, which guards commands, and may be the very thing that fails. */
int upstream_last_class(void);

/* items.inc */
void upstream_set_lru(unsigned id, item *head, item *tail);

#endif
