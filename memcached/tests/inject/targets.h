#ifndef TARGETS_H
#define TARGETS_H

#include "root/base/worker.h"

/* Lets another worker's domain be found. Call it on the worker's thread. */
void targets_note_worker(struct worker *w);

/* The address of a byte that the domain must not write, and that root leaves alone during a
 * rollback. `root_stack` is one on the caller's stack. Aborts if there is none of that name. */
char *target_named(const char *name, const struct worker *w, char *root_stack);

/* A mapped address beyond the end of its file. */
char *target_past_file(void);

#endif
