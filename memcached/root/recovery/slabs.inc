/* Compiled as part of upstream's slabs.c. */
#include "upstream.h"

bool upstream_adopt_page(void *page, unsigned class_id) {
    if (!do_grow_slab_list(class_id))
        return false;
    slabclass[class_id].slab_list[slabclass[class_id].slabs++] = page;
    mem_malloced += settings.slab_page_size;
    return true;
}

void upstream_use_pages_after(size_t count) {
    mem_current = (char *)mem_base + count * settings.slab_page_size;
    mem_avail = mem_limit - count * settings.slab_page_size;
}

int upstream_last_class(void) {
    return power_largest;
}
