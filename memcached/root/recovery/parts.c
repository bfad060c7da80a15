#include "root/recovery/parts.h"

#include <string.h>

#include "memcached.h"

static _Atomic unsigned used;
static unsigned off;

bool recovery_is_off(enum part part) {
    return off & part;
}

bool recovery_uses(enum part part) {
    used |= part;
    return !recovery_is_off(part);
}

unsigned parts_used(void) {
    return used;
}

/* With these settings, upstream itself answers the parts' commands with an error. */
void parts_switch_off(unsigned parts) {
    off = parts;
    if (off & PART_DUMPS)
        settings.dump_enabled = false;
    if (off & PART_WATCHERS)
        settings.watch_enabled = false;
    if (off & PART_SLAB_MOVES)
        settings.slab_automove = 0;
}

/* The thread must exist, because a growing hash table pauses it. */
void parts_stop_slab_moves(void) {
    if (off & PART_SLAB_MOVES)
        settings.slab_reassign = false;
}

void parts_release_slab_moves(void) {
    if (off & PART_SLAB_MOVES)
        settings.slab_reassign = settings.slab_rebal != NULL;
}

const char *parts_text(unsigned parts, char text[PARTS_TEXT_SIZE]) {
    static const char *const names[] = {"dumps", "crawler", "watchers", "slab_moves", "reloads"};
    char *end = text;
    for (size_t i = 0; i < sizeof(names) / sizeof(names[0]); i++) {
        if (parts >> i & 1)
            end = stpcpy(stpcpy(end, end == text ? "" : ","), names[i]);
    }
    return end == text ? "none" : text;
}
