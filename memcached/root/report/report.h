/* The log line of a rollback. Lines beyond the rate or the queue are dropped and counted. */
#ifndef REPORT_H
#define REPORT_H

#include <netinet/in.h>
#include <sdrob.h>

struct report {
    struct sdrob_fault fault;
    struct sockaddr_in6 peer;
    const char *command;
    const char *memory;
};

void report_rollback(const struct report *report);
uint64_t report_dropped(void);

#endif
