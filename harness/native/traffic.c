#include "traffic.h"

#include "common.h"

#include <assert.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#define ZIPFIAN_CONSTANT 0.99 /* YCSB's */
#define SET_SHARE 0.05
#define SCATTER_PRIME UINT64_C(2654435761)
#define KEY_PREFIX "key:"
#define VALUE_PREFIX "VALUE "

enum {
    SEQUENCE_LENGTH = 1 << 18,
    SHOWN_BYTES = 40
};

struct text {
    const char *data;
    size_t size;
};

static const struct text stored = {"STORED\r\n", sizeof "STORED\r\n" - 1};
static struct text size_line; /* " <value size>\r\n" */
static struct text set_tail;  /* the value after its key, and "\r\n" */
static struct text get_tail;  /* the same, and "END\r\n" */
static struct request sequence[SEQUENCE_LENGTH];

/* Gray et al., "Quickly generating billion-record synthetic databases", as YCSB draws keys. */
static void draw_sequence(uint32_t keys) {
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
        sequence[i].key = (uint32_t)(rank * SCATTER_PRIME % keys);
        sequence[i].is_set = erand48(random_state) < SET_SHARE;
    }
}

void traffic_init(uint32_t keys, size_t value_size) {
    static char line[FRAMING_LIMIT];
    size_line = (struct text){line, (size_t)snprintf(line, sizeof line, " %zu\r\n", value_size)};

    size_t filler = value_size - KEY_LENGTH;
    char *tail = allocate(1, filler + sizeof "\r\nEND\r\n");
    for (size_t i = 0; i < filler; i++)
        tail[i] = (char)('a' + i % 23);
    char *end = stpcpy(tail + filler, "\r\n");
    set_tail = (struct text){tail, (size_t)(end - tail)};
    end = stpcpy(end, "END\r\n");
    get_tail = (struct text){tail, (size_t)(end - tail)};

    draw_sequence(keys);
}

struct request traffic_at(uint64_t position) {
    return sequence[position % SEQUENCE_LENGTH];
}

static char *put(char *out, struct text text) {
    return mempcpy(out, text.data, text.size);
}

static char *put_key(char *out, uint32_t key) {
    char *end = out + KEY_LENGTH;
    char *digits = stpcpy(out, KEY_PREFIX);
    for (char *digit = end; digit > digits; key /= 10)
        *--digit = (char)('0' + key % 10);
    return end;
}

char *traffic_encode(char *out, struct request request) {
    if (!request.is_set)
        return stpcpy(put_key(stpcpy(out, "get "), request.key), "\r\n");
    out = put_key(stpcpy(out, "set "), request.key);
    out = put(stpcpy(out, " 0 0"), size_line);
    return put(put_key(out, request.key), set_tail);
}

/* Returns the part of the expected reply that starts at `offset`, built in `head` if need be. */
static struct text expected_from(struct request request, size_t offset, char *head) {
    if (request.is_set)
        return (struct text){stored.data + offset, stored.size - offset};
    size_t head_size = strlen(VALUE_PREFIX " 0") + size_line.size + (size_t)2 * KEY_LENGTH;
    if (offset >= head_size) {
        offset -= head_size;
        return (struct text){get_tail.data + offset, get_tail.size - offset};
    }
    char *out = put_key(stpcpy(head, VALUE_PREFIX), request.key);
    put_key(put(stpcpy(out, " 0"), size_line), request.key);
    return (struct text){head + offset, head_size - offset};
}

void traffic_verify(const struct request *batch, size_t count, struct progress *progress,
                    const char *data, size_t size) {
    while (size > 0) {
        if (progress->replies == count)
            errx(EXIT_FAILURE, "the server sent %zu bytes that nothing asked for", size);
        struct request request = batch[progress->replies];
        char head[FRAMING_LIMIT];
        struct text expected = expected_from(request, progress->offset, head);
        size_t length = size < expected.size ? size : expected.size;
        if (memcmp(data, expected.data, length) != 0)
            errx(EXIT_FAILURE, "wrong reply to %s of key %u, from byte %zu: %.*s",
                 request.is_set ? "set" : "get", request.key, progress->offset,
                 size < SHOWN_BYTES ? (int)size : SHOWN_BYTES, data);
        data += length;
        size -= length;
        progress->offset += length;

        const char *reached = expected.data + length;
        if (reached == stored.data + stored.size || reached == get_tail.data + get_tail.size)
            *progress = (struct progress){.replies = progress->replies + 1};
    }
}
