/* A damaged domain may do whatever its client could, and the campaign's model cannot tell that from
 * a broken boundary. The linker puts the veto between the gates and upstream's functions, so it
 * meets only requests that have passed all of a gate's checks. */
#ifndef VETO_H
#define VETO_H

#include <stdbool.h>

/* Until veto_end, this thread's requests that would upset the model have no effect. */
void veto_begin(bool wanted);
/* A flush has no function to wrap, so its gate gets a time that is too far off to matter. */
long veto_flush(long due);
/* Whether there was one. */
bool veto_end(void);

#endif
