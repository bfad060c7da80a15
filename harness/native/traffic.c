#include "traffic.h"

#include "common.h"

#include <assert.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#define ZIPFIAN_CONSTANT 0.99 /* YCSB's */
#define SCATTER_PRIME UINT64_C(2654435761)
#define KEY_PREFIX "key:"
#define TEXT(literal) {literal, sizeof(literal) - 1}

enum {
    SET_ONE_IN = 20,
    SEQUENCE_LENGTH = 1 << 18,
    SHOWN_BYTES = 40
};

struct text {
    const char *data;
    size_t size;
};

/* What a protocol puts around keys and values. */
struct dialect {
    struct text get, set, stored;
    struct text next_key; /* in a multi-get */
    struct text end;      /* after the last value */
};

static const struct dialect memcached = {
    TEXT("get "), TEXT("set "), TEXT("STORED\r\n"), TEXT(" "), TEXT("END\r\n"),
};
static const struct dialect resp = {
    TEXT("*2\r\n$3\r\nGET\r\n$14\r\n"),
    TEXT("*3\r\n$3\r\nSET\r\n$14\r\n"),
    TEXT("+OK\r\n"),
    TEXT("\r\n$14\r\n"),
    TEXT(""),
};
static const struct text line_end = TEXT("\r\n");

static struct traffic traffic;
static const struct dialect *dialect;
static struct text set_line;   /* between a set's key and its value */
static struct text value_line; /* what comes just before a value in a reply */
static struct text tail;       /* the value after its key, and "\r\n" */
static struct text last_tail;  /* the same, and the dialect's end */
static uint32_t zipfian[SEQUENCE_LENGTH];

/* Gray et al., "Quickly generating billion-record synthetic databases", as YCSB draws keys. */
static void draw_zipfian(uint32_t keys) {
    assert(keys >= MIN_KEYS);
    double zeta = 0;
    for (uint32_t rank = 1; rank <= keys; rank++)
        zeta += pow(rank, -ZIPFIAN_CONSTANT);
    double zeta2 = 1 + pow(2, -ZIPFIAN_CONSTANT);
    double eta = (1 - pow(2.0 / keys, 1 - ZIPFIAN_CONSTANT)) / (1 - zeta2 / zeta);

    unsigned short random_state[3] = {1, 2, 3};
    for (size_t i = 0; i < SEQUENCE_LENGTH; i++) {
        double u = erand48(random_state);
        uint64_t rank = u * zeta >= 1;
        if (u * zeta >= zeta2)
            rank = (uint64_t)(keys * pow(eta * u - eta + 1, 1 / (1 - ZIPFIAN_CONSTANT)));
        /* Popular keys must not be neighbours in the server's memory. */
        zipfian[i] = (uint32_t)(rank * SCATTER_PRIME % keys);
    }
}

static char *put(char *out, struct text text) {
    return mempcpy(out, text.data, text.size);
}

static struct text with_size(const char *before, size_t size) {
    char *line = allocate(1, FRAMING_LIMIT);
    return (struct text){line, (size_t)snprintf(line, FRAMING_LIMIT, "%s%zu\r\n", before, size)};
}

void traffic_init(struct traffic shape) {
    traffic = shape;
    dialect = shape.resp ? &resp : &memcached;
    set_line = with_size(shape.resp ? "\r\n$" : " 0 0 ", shape.value_size);
    value_line = with_size(shape.resp ? "$" : " 0 ", shape.value_size);

    size_t filler = shape.value_size - KEY_LENGTH;
    char *text = allocate(1, filler + FRAMING_LIMIT);
    for (size_t i = 0; i < filler; i++)
        text[i] = (char)('a' + i % 23);
    char *end = put(text + filler, line_end);
    tail = (struct text){text, (size_t)(end - text)};
    last_tail = (struct text){text, (size_t)(put(end, dialect->end) - text)};

    if (!shape.uniform)
        draw_zipfian(shape.keys);
}

/* SplitMix64. A table of uniform keys would repeat before it had left the CPU's caches. */
static uint64_t scramble(uint64_t position) {
    uint64_t bits = (position + 1) * UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return bits ^ bits >> 31;
}

static void name_key(char *out, uint32_t key) {
    char *digits = mempcpy(out, KEY_PREFIX, strlen(KEY_PREFIX));
    for (char *digit = out + KEY_LENGTH; digit > digits; key /= 10)
        *--digit = (char)('0' + key % 10);
}

void traffic_draw(struct batch *batch, enum mix mix, uint64_t position, size_t count) {
    *batch = (struct batch){batch->requests, count, .is_multi_get = mix == MULTI_GET};
    for (size_t i = 0; i < count; i++, position++) {
        uint64_t bits = scramble(position);
        uint32_t key = traffic.uniform ? (uint32_t)((bits >> 32) * traffic.keys >> 32)
                                       : zipfian[position % SEQUENCE_LENGTH];
        name_key(batch->requests[i].key, mix == FILL ? (uint32_t)position : key);
        batch->requests[i].is_set =
            mix == MOSTLY_GETS ? (uint32_t)bits % SET_ONE_IN == 0 : mix != MULTI_GET;
    }
}

static char *put_key(char *out, const struct request *request) {
    return mempcpy(out, request->key, KEY_LENGTH);
}

static char *encode_multi_get(char *out, const struct batch *batch) {
    if (traffic.resp)
        out += snprintf(out, FRAMING_LIMIT, "*%zu\r\n$4\r\nMGET", batch->count + 1);
    else
        out = stpcpy(out, "get");
    for (size_t i = 0; i < batch->count; i++)
        out = put_key(put(out, dialect->next_key), &batch->requests[i]);
    return put(out, line_end);
}

char *traffic_encode(char *out, const struct batch *batch) {
    if (batch->is_multi_get)
        return encode_multi_get(out, batch);
    for (size_t i = 0; i < batch->count; i++) {
        const struct request *request = &batch->requests[i];
        out = put_key(put(out, request->is_set ? dialect->set : dialect->get), request);
        out =
            request->is_set ? put(put_key(put(out, set_line), request), tail) : put(out, line_end);
    }
    return out;
}

/* The next reply is `head`, which is built in `space`, and then `rest`. */
struct reply {
    struct text head, rest;
};

static struct reply next_reply(const struct batch *batch, char *space) {
    const struct request *request = &batch->requests[batch->replies];
    if (request->is_set)
        return (struct reply){{space, 0}, dialect->stored};
    char *out = space;
    if (!traffic.resp)
        out = put_key(stpcpy(out, "VALUE "), request);
    else if (batch->is_multi_get && batch->replies == 0)
        out += snprintf(out, FRAMING_LIMIT, "*%zu\r\n", batch->count);
    out = put_key(put(out, value_line), request);
    bool is_last = !batch->is_multi_get || batch->replies + 1 == batch->count;
    return (struct reply){{space, (size_t)(out - space)}, is_last ? last_tail : tail};
}

/* Compares what has arrived with the part of the reply that begins at its byte `start`. */
static void consume(struct batch *batch, struct text *arrived, struct text part, size_t start) {
    if (batch->offset < start || batch->offset >= start + part.size)
        return;
    size_t done = batch->offset - start;
    size_t length = arrived->size < part.size - done ? arrived->size : part.size - done;
    const struct request *request = &batch->requests[batch->replies];
    if (memcmp(arrived->data, part.data + done, length) != 0)
        errx(EXIT_FAILURE, "wrong reply to %s of %.*s, from byte %zu: %.*s",
             request->is_set ? "set" : "get", KEY_LENGTH, request->key, batch->offset,
             arrived->size < SHOWN_BYTES ? (int)arrived->size : SHOWN_BYTES, arrived->data);
    *arrived = (struct text){arrived->data + length, arrived->size - length};
    batch->offset += length;
}

void traffic_verify(struct batch *batch, const char *data, size_t size) {
    struct text arrived = {data, size};
    while (arrived.size > 0) {
        if (batch->replies == batch->count)
            errx(EXIT_FAILURE, "the server sent %zu bytes that nothing asked for", arrived.size);
        char space[FRAMING_LIMIT];
        struct reply reply = next_reply(batch, space);
        consume(batch, &arrived, reply.head, 0);
        consume(batch, &arrived, reply.rest, reply.head.size);
        if (batch->offset == reply.head.size + reply.rest.size) {
            batch->replies++;
            batch->offset = 0;
        }
    }
}
