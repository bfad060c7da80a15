/* Which connections the next image keeps: each plain one that rests between requests. Its record
 * in the hand-over memory is void from before an event reads until after it has replied. */
#ifndef CONNECTIONS_H
#define CONNECTIONS_H

#include <stdbool.h>
#include <stddef.h>

void connections_open(void);

/* Whether an inherited descriptor is such a connection. If so, connections_resume gives it to a
 * worker. */
bool connections_claim(int fd);
size_t connections_count(void);
void connections_resume(void);

/* For an upgrade. From now on no request begins; a worker sets `drained` in its pulse once those in
 * flight have finished, and what it had read of the next ones is in the hand-over memory. */
void connections_drain(void);

#endif
