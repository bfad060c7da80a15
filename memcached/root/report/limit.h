/* Stopping after -o sdrob_max_rollbacks, so that a supervisor brings a new address layout. */
#ifndef LIMIT_H
#define LIMIT_H

void limit_start(void);
void limit_note_rollback(void);

#endif
