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

struct traffic {
    uint32_t keys;
    size_t value_size;
    bool uniform; /* otherwise Zipfian */
    bool resp;    /* Valkey's protocol, in place of Memcached's text protocol */
};

enum mix {
    MOSTLY_GETS, /* one in twenty is a set */
    ONLY_SETS,
    MULTI_GET, /* the whole batch is one command */
    FILL,      /* sets, of each key in turn */
};

struct request {
    char key[KEY_LENGTH];
    bool is_set;
};

/* Requests that are sent together, and how far their replies have arrived. */
struct batch {
    struct request *requests;
    size_t count;
    bool is_multi_get;
    size_t replies; /* complete replies */
    size_t offset;  /* bytes of the next one */
};

void traffic_init(struct traffic shape);

/* Takes `count` requests from an endless, repeatable sequence. */
void traffic_draw(struct batch *batch, enum mix mix, uint64_t position, size_t count);

/* Writes the batch's commands and returns their end. */
char *traffic_encode(char *out, const struct batch *batch);

/* Consumes received bytes. Exits unless they are exactly what the batch must produce. */
void traffic_verify(struct batch *batch, const char *data, size_t size);

#endif
