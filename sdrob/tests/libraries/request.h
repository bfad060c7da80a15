/* What driver.c asks of each file in uses/. Those files know nothing of domains. */
#ifndef REQUEST_H
#define REQUEST_H

#include <stdint.h>
#include <string.h>

#define STRAY_SIZE 65536

struct request {
    const unsigned char *input; /* followed by a zero byte */
    size_t size;
    /* If not NULL, memory to write to by mistake, in the middle of the library's work. */
    unsigned char *stray;
};

/* Returns a digest of all the library's output, or 0 if the library reported an error. */
long serve(void *request);

/* An address inside the library if it keeps state in globals, or else NULL. */
const void *library_with_globals(void);

static inline uint64_t digest(uint64_t sum, const void *bytes, size_t size) {
    const uint64_t prime = 0x100000001b3;
    const unsigned char *at = bytes;
    for (uint64_t word; size >= sizeof word; at += sizeof word, size -= sizeof word) {
        memcpy(&word, at, sizeof word);
        sum = ((sum ^ word) * prime) ^ (sum >> 32);
    }
    while (size-- > 0)
        sum = (sum ^ *at++) * prime;
    return sum + 1;
}

static inline uint64_t digest_text(uint64_t sum, const void *text) {
    return digest(sum, text, text ? strlen(text) : 0);
}

#endif
