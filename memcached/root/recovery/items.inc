/* Compiled as part of upstream's items.c. */
#include "upstream.h"

void upstream_set_lru(unsigned id, item *head, item *tail) {
    heads[id] = head;
    tails[id] = tail;
}
