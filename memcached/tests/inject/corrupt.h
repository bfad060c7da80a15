#ifndef CORRUPT_H
#define CORRUPT_H

#include "root/base/worker.h"

/* In a gate: overwrites a few places in the exchange, in the stack from `stack` up, or in `call`
 * (CALL_WORDS words, or NULL). The seed decides which, and how. */
void corrupt(const struct worker *w, long *call, char *stack, uint64_t seed);

#endif
