#include "root/gates/ledger.h"

#include <stdlib.h>

#include "root/base/check.h"

/* The count has 16 bits. Protocol code stops at 60,000, so only a domain that ignores that limit
 * meets this one, and other clients still have room to look. */
#define MAX_KEPT_REFERENCES 62000

#define EDITABLE_FLAGS (ITEM_TOKEN_SENT | ITEM_STALE)

void ledger_require_room(const struct worker *w) {
    require(w->ledger.count < LEDGER_ITEMS, "too many item references");
}

struct held_item *ledger_hold(struct worker *w, item *it, uint32_t hash) {
    struct held_item *held = &w->ledger.items[w->ledger.count++];
    *held = (struct held_item){.item = it, .hash = hash};
    w->classes_used |= UINT64_C(1) << ITEM_clsid(it);
    return held;
}

struct held_item *ledger_find(struct worker *w, const item *it) {
    for (size_t i = 0; i < w->ledger.count; i++) {
        if (w->ledger.items[i].item == it)
            return &w->ledger.items[i];
    }
    sdrob_refuse("item not held");
}

struct held_item *ledger_find_owned(struct worker *w, const item *it) {
    struct held_item *held = ledger_find(w, it);
    require(!held->lent, "item already given to extstore");
    return held;
}

struct held_item *ledger_find_to_keep(struct worker *w, const item *it) {
    struct held_item *held = ledger_find_owned(w, it);
    require(it->refcount <= MAX_KEPT_REFERENCES, "too many references to one item");
    return held;
}

void ledger_forget(struct worker *w, struct held_item *held) {
    const struct held_item *last = &w->ledger.items[--w->ledger.count];
    if (held != last)
        *held = *last;
}

void ledger_release(struct worker *w, struct held_item *held) {
    ledger_borrow_lock(w, held->hash);
    do_item_remove(held->item);
    ledger_return_lock(w, held->hash);
    ledger_forget(w, held);
}

void ledger_lock(struct worker *w, uint32_t hash) {
    item_lock(hash);
    w->ledger.locked_hash = hash;
    w->unmet |= UNLOCKED;
}

void ledger_unlock(struct worker *w) {
    for (size_t i = 0; i < w->ledger.count; i++) {
        w->ledger.items[i].created = false;
        w->ledger.items[i].edited = false;
    }
    w->unmet &= ~UNLOCKED;
    item_unlock(w->ledger.locked_hash);
}

void ledger_require_lock(const struct worker *w, uint32_t hash) {
    require(holds_lock(w) && w->ledger.locked_hash == hash, "item lock not held");
}

void ledger_borrow_lock(const struct worker *w, uint32_t hash) {
    if (holds_lock(w))
        ledger_require_lock(w, hash);
    else
        item_lock(hash);
}

void ledger_return_lock(const struct worker *w, uint32_t hash) {
    if (!holds_lock(w))
        item_unlock(hash);
}

void ledger_note_edit(struct held_item *held) {
    if (held->edited)
        return;
    held->edited = true;
    held->flags = held->item->it_flags & EDITABLE_FLAGS;
    held->exptime = held->item->exptime;
    held->cas = ITEM_get_cas(held->item);
}

void ledger_keep_buffer(struct worker *w, char *data, size_t size) {
    free(w->ledger.buffer.data);
    if (data == NULL)
        size = 0;
    w->ledger.buffer = (struct held_buffer){.data = data, .capacity = size, .size = size};
    w->exchange->result.buffer = data;
    w->exchange->result.size = (int)size;
}

void ledger_release_all(struct worker *w) {
    while (unlikely(w->ledger.count > 0)) {
        struct held_item *held = &w->ledger.items[0];
        if (held->lent)
            ledger_forget(w, held);
        else
            ledger_release(w, held);
    }
    if (unlikely(w->ledger.buffer.data != NULL)) {
        free(w->ledger.buffer.data);
        w->ledger.buffer = (struct held_buffer){0};
    }
}

static void undo(const struct held_item *held) {
    item *it = held->item;
    if (held->created) {
        do_item_unlink(it, held->hash);
    } else if (held->edited) {
        seal_edit(it);
        it->it_flags = (it->it_flags & ~EDITABLE_FLAGS) | held->flags;
        it->exptime = held->exptime;
        ITEM_set_cas(it, held->cas);
    }
}

void ledger_roll_back(struct worker *w) {
    if (holds_lock(w)) {
        for (size_t i = 0; i < w->ledger.count; i++)
            undo(&w->ledger.items[i]);
        ledger_unlock(w);
    }
    ledger_release_all(w);
}
