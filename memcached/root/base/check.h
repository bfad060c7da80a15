/* Checks on what a domain hands to a gate. A failed `require` rolls back and does not return, so a
 * gate makes all its checks before it takes anything that the ledger does not record.
 *
 * A domain is suspended during its gate, and no other can write its memory, so checked bytes cannot
 * change before they are used. */
#ifndef CHECK_H
#define CHECK_H

#include "root/base/range.h"
#include "root/base/worker.h"

static inline void require(bool condition, const char *reason) {
    if (unlikely(!condition))
        sdrob_refuse(reason);
}

/* A bool in domain memory may hold any byte. */
static inline bool untrusted_flag(const bool *flag) {
    return *(const unsigned char *)flag != 0;
}

/* Buffers are reused, so the bytes past rbuf_filled are another client's. */
static inline bool in_read_buffer(const conn *c, const void *address, size_t size) {
    return c->rbuf != NULL && within(address, size, c->rbuf, c->rbuf_filled);
}

void require_readable(const struct worker *w, const void *address, size_t size);
void require_key(const struct worker *w, const char *key, size_t size);

/* Whether the client may use the cache. */
bool is_logged_in(struct worker *w);
bool needs_file_login(const conn *c);

/* Each takes a part of the domain's copy of the connection into root's. */
void accept_protocol(struct worker *w);
void accept_read_position(struct worker *w);

#endif
