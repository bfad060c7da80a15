/* The listening and datagram sockets of an earlier image. Only the kernel is asked what they are.
 */
#ifndef LISTENERS_H
#define LISTENERS_H

#include <stdbool.h>

/* Whether an inherited descriptor is one. If so, recovery_bind may take it. */
bool listeners_claim(int fd);
void listeners_close_unused(void);

#endif
