/* What an operator sees of recoveries: the log line and the counters. */
#ifndef JOURNAL_H
#define JOURNAL_H

#include "memcached.h"

#include "root/recovery/ending.h"
#include "root/recovery/rebuild.h"

struct outcome {
    struct harvest items;
    size_t connections;
    const char *empty;   /* why no item was taken back, or NULL */
    const char *refused; /* why an upgrade did not happen, or NULL */
    bool gives_up;
};

void journal_record(const struct ending *ending, const struct outcome *outcome);

#endif
