/* The load generator's requests, and the one reply that is right for each. */
#ifndef BENCH_TRAFFIC_H
#define BENCH_TRAFFIC_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    MIN_KEYS = 3,       /* The Zipfian formula treats the first two apart. */
    KEY_LENGTH = 14,    /* A value starts with its key, so it is at least this long. */
    FRAMING_LIMIT = 64, /* A request is at most this much longer than a value. */
};

struct request {
    uint32_t key;
    bool is_set;
};

/* How far the replies to a batch of requests have arrived. */
struct progress {
    size_t replies; /* complete replies */
    size_t offset;  /* bytes of the next one */
};

void traffic_init(uint32_t keys, size_t value_size);

/* An endless, repeatable sequence: 95% get and 5% set, over Zipfian keys. */
struct request traffic_at(uint64_t position);

/* Writes the request in the text protocol and returns its end. */
char *traffic_encode(char *out, struct request request);

/* Consumes received bytes. Exits unless they are exactly what the batch must produce. */
void traffic_verify(const struct request *batch, size_t count, struct progress *progress,
                    const char *data, size_t size);

#endif
