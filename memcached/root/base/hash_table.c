#include "root/base/hash_table.h"

#include "root/base/worker.h"

/* Hints only: while the table grows they may be wrong, and a prefetch cannot fault. */
static _Atomic uintptr_t newest_table;
static _Atomic size_t newest_mask;

item **isolation_alloc_hash_table(size_t buckets) {
    item **table = (item **)sdrob_reserve(HASH_TABLE_DOMAIN, buckets * sizeof(item *));
    if (table != NULL) {
        newest_table = (uintptr_t)table;
        newest_mask = buckets - 1;
    }
    return table;
}

void isolation_free_hash_table(item **table) {
    sdrob_release(HASH_TABLE_DOMAIN, (void *)table);
}

void hash_table_prefetch(uint32_t hash) {
    __builtin_prefetch((const void *)(newest_table + (hash & newest_mask) * sizeof(item *)));
}
