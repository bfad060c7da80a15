/* The item references, item lock and buffer that a domain holds. The ledger takes no reference of
 * its own: upstream decides by exact counts whether it may change a number in place. */
#ifndef LEDGER_H
#define LEDGER_H

#include "root/base/worker.h"

/* Call before taking a reference, so that ledger_hold cannot fail. */
void ledger_require_room(const struct worker *w);
struct held_item *ledger_hold(struct worker *w, item *it, uint32_t hash);

/* These two refuse an item that the domain does not hold. */
struct held_item *ledger_find(struct worker *w, const item *it);
struct held_item *ledger_find_owned(struct worker *w, const item *it);

/* As ledger_find_owned, for a reference that is to outlive the event. */
struct held_item *ledger_find_to_keep(struct worker *w, const item *it);

/* Drops the record alone: the reference has a new owner. */
void ledger_forget(struct worker *w, struct held_item *held);
/* Drops the record and the reference. Refuses if that needs a second item lock. */
void ledger_release(struct worker *w, struct held_item *held);

void ledger_lock(struct worker *w, uint32_t hash);
void ledger_unlock(struct worker *w);
void ledger_require_lock(const struct worker *w, uint32_t hash);
/* Takes the hash's lock for one gate, unless the domain holds it. Refuses a second lock. */
void ledger_borrow_lock(const struct worker *w, uint32_t hash);
void ledger_return_lock(const struct worker *w, uint32_t hash);

/* Call before changing a held item's header under the lock. */
void ledger_note_edit(struct held_item *held);

/* Takes over a block from malloc, or NULL, frees the previous one, and shows it to the domain. */
void ledger_keep_buffer(struct worker *w, char *data, size_t size);

/* Gives back references and the buffer. No lock may be held. */
void ledger_release_all(struct worker *w);
/* Undoes what was begun under the lock, unlocks, and gives back the rest. */
void ledger_roll_back(struct worker *w);

#endif
