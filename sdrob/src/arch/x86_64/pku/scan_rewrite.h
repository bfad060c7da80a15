/* Rewriting loaded code. Each returns NULL, or a static text that says why it cannot be done. */
#ifndef SDROB_SCAN_REWRITE_H
#define SDROB_SCAN_REWRITE_H

#include "scan_match.h"

/* Replaces the instruction that holds an unsafe sequence by code that does the same. */
const char *rob_rewrite_sequence(const struct rob_sequence *sequence);

/* Makes an empty function jump to the hook. */
const char *rob_hook_function(const uint8_t *function, void (*hook)(void));

#endif
