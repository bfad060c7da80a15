/* memcached-careless, the control of the recovery campaign: the product, except that it neglects
 * the one duty that CARELESS_ABOUT names. The build renames the real functions to careful_*. */
#include <stdlib.h>
#include <string.h>

#include "root/recovery/seal.h"

__typeof__(seal_holds) careful_seal_holds;
__typeof__(seal_edit) careful_seal_edit;
__typeof__(recovery_note_cas) careful_recovery_note_cas;
__typeof__(recovery_note_flush) careful_recovery_note_flush;

static bool neglects(const char *duty) {
    const char *named = getenv("CARELESS_ABOUT");
    return named != NULL && strcmp(named, duty) == 0;
}

bool seal_holds(item *it, intptr_t shift) {
    return neglects("damage") || careful_seal_holds(it, shift);
}

void seal_edit(item *it) {
    if (!neglects("edits"))
        careful_seal_edit(it);
}

void recovery_note_cas(uint64_t id) {
    if (!neglects("cas"))
        careful_recovery_note_cas(id);
}

void recovery_note_flush(rel_time_t oldest_live) {
    if (neglects("flushes"))
        settings.oldest_live = oldest_live;
    else
        careful_recovery_note_flush(oldest_live);
}
