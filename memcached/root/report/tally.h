/* Counts and latencies of rollbacks, for "stats sdrob". "stats reset" leaves them alone, so that a
 * client cannot hide its attempts. */
#ifndef TALLY_H
#define TALLY_H

#include <sdrob.h>

void tally_rollback(enum sdrob_cause cause, uint64_t latency_ns);

/* What outlasts a recovery. */
void *tally_memory(size_t *size);

#endif
