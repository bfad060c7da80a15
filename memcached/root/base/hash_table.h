/* The hash table's memory, which lies in a data domain. */
#ifndef HASH_TABLE_H
#define HASH_TABLE_H

#include <stdint.h>

/* Starts to load the bucket, so that this overlaps with taking the item's lock. */
void hash_table_prefetch(uint32_t hash);

#endif
