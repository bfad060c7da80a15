/* The log: one JSON line per rollback, written by a thread of its own, so that a full pipe or a
 * slow disk never holds up a worker. Lines beyond the rate or the queue are dropped and counted. */
#ifndef REPORT_H
#define REPORT_H

#include "memcached.h"

#include <sdrob.h>

struct report {
    struct sdrob_fault fault;
    struct sockaddr_in6 peer;
    enum network_transport transport;
    const char *command; /* static, as is `memory` */
    const char *memory;
    struct timespec time;
};

void report_start(void);
void report_rollback(const struct report *report);
/* Says that the server is stopping because of -o sdrob_max_rollbacks. */
void report_exit(void);
uint64_t report_dropped(void);

/* report_format.c: these write one line. */
void format_rollback(FILE *line, const struct report *report);
void format_exit(FILE *line);

#endif
