#include "root/base/hash_table.h"

#include "root/base/huge_pages.h"
#include "root/base/worker.h"

struct lookup_hint lookup_hint;

item **isolation_alloc_hash_table(size_t buckets) {
    item **table = (item **)sdrob_reserve(HASH_TABLE_DOMAIN, buckets * sizeof(item *));
    if (table == NULL)
        return NULL;
    lookup_hint.buckets = table;
    lookup_hint.mask = buckets - 1;
    huge_pages_prefer((void *)table, buckets * sizeof(item *));
    return table;
}

void isolation_free_hash_table(item **table) {
    sdrob_release(HASH_TABLE_DOMAIN, (void *)table);
}

void hash_table_prefetch(uint32_t hash) {
    __builtin_prefetch(lookup_hint.buckets + (hash & lookup_hint.mask));
}
