/* Putting items that come in any order into upstream's LRU lists, by their last use, in linear
 * time. Ages are exact up to 15 seconds, and to an eighth beyond. */
#ifndef LRU_H
#define LRU_H

#include "memcached.h"

void lru_add(item *it);
void lru_finish(void);

#endif
