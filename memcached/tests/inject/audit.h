/* Checks on root's state that do not rely on the ledger. The fuzzers use them too. */
#ifndef AUDIT_H
#define AUDIT_H

#include "root/base/worker.h"

/* All zero when no request is in progress. Background threads hold references and locks for a
 * moment, so only a count that stays is a leak. */
#define AUDIT_COUNTS                                                                               \
    X(references)    /* beyond the hash table's own */                                             \
    X(stray_chunks)  /* neither free nor part of a linked item */                                  \
    X(damaged_items) /* linked, but not found by key, or of the wrong length or ending */          \
    X(item_locks)                                                                                  \
    X(responses)                                                                                   \
    X(read_buffers) /* that no connection has */                                                   \
    X(pending_reads)

struct audit {
#define X(name) long name;
    AUDIT_COUNTS
#undef X
};

struct audit audit_take(void);
bool audit_is_clean(const struct audit *audit);
void audit_format(const struct audit *audit, char *json, size_t size);

/* Adds the first three counts. */
void audit_slabs(struct audit *audit);

/* Whether a client that has not logged in may get through a gate. This deliberately repeats what
 * gates.def says, so that a mistake there is noticed. */
bool audit_needs_no_login(enum gate gate);

/* Aborts if the last event left anything in the ledger. */
void audit_ledger(const struct worker *w);

#endif
