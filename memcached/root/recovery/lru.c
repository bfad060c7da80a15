#include "root/recovery/lru.h"

#include <stdlib.h>

#include "root/base/fail.h"
#include "root/recovery/upstream.h"

#define AGES 256

static struct run {
    item *head, *tail;
} *runs[POWER_LARGEST];

/* The age's four leading bits, and their position. */
static unsigned age_group(rel_time_t age) {
    unsigned dropped = age < 16 ? 0 : 28 - (unsigned)__builtin_clz(age);
    return dropped * 8 + (age >> dropped);
}

void lru_add(item *it) {
    struct run **list = &runs[it->slabs_clsid];
    if (*list == NULL && (*list = calloc(AGES, sizeof(**list))) == NULL)
        fail_to_start("no memory to take the items back");
    struct run *run = &(*list)[age_group(current_time - it->time)];
    it->prev = NULL;
    it->next = run->head;
    if (run->head != NULL)
        run->head->prev = it;
    else
        run->tail = it;
    run->head = it;
}

void lru_finish(void) {
    for (unsigned id = 0; id < POWER_LARGEST; id++) {
        struct run all = {NULL, NULL};
        for (size_t age = 0; runs[id] != NULL && age < AGES; age++) {
            const struct run *run = &runs[id][age];
            if (run->head == NULL)
                continue;
            run->head->prev = all.tail;
            *(all.tail != NULL ? &all.tail->next : &all.head) = run->head;
            all.tail = run->tail;
        }
        upstream_set_lru(id, all.head, all.tail);
        free(runs[id]);
        runs[id] = NULL;
    }
}
