/* Refusing the addresses that keep causing rollbacks (-o sdrob_ban_after). Only TCP counts, because
 * anyone can forge the sender of a datagram and so have another client banned. */
#ifndef OFFENDERS_H
#define OFFENDERS_H

#include <netinet/in.h>
#include <stdint.h>

void offenders_note(const struct sockaddr_in6 *peer);
uint64_t offenders_refused(void);
uint64_t offenders_banned(void);

/* What outlasts a recovery. After filling it from a faulting image, check it. */
void *offenders_memory(size_t *size);
void offenders_check_memory(void);

#endif
