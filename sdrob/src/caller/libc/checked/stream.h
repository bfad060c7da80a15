/* A stream that a domain opened. It lives in the domain's heap and is unknown to libc, whose
 * streams are all on one list in root. Reading is buffered, and writing is not. */
#ifndef SDROB_LIBC_STREAM_H
#define SDROB_LIBC_STREAM_H

#include "checked.h"

#include <stdio.h>

#define STREAM_BUFFER 8192
/* In place of libc's number in the high half of the flags, with its bit for a descriptor. */
#define STREAM_MAGIC 0x5d200000
#define STREAM_HAS_DESCRIPTOR 0x2000

struct stream {
    /* For what <stdio.h> inlines: the flags, the descriptor, and pointers that stay NULL. */
    FILE public; // NOLINT(cert-fio38-c,misc-non-copyable-objects): never copied
    int mode;    /* as for open */
    /* Only without a descriptor. The last two are open_memstream's, whose memory grows. */
    char *memory;
    size_t place, length, capacity;
    char **tell_memory;
    size_t *tell_length;
    bool owns_memory;
    /* What was read ahead is buffer[next] up to buffer[end]. */
    size_t next, end;
    char buffer[STREAM_BUFFER + 1];
};

static inline struct stream *own_stream(FILE *file) {
    return file && (file->_flags & ~0xffff) == STREAM_MAGIC ? (struct stream *)file : NULL;
}

/* Reads once more, behind what is left in the buffer. False at the end or on an error. */
bool sdrob_stream_fill(struct stream *stream);
size_t sdrob_stream_write(struct stream *stream, const char *bytes, size_t size);
/* Moves the file's position back to the first byte that was not taken. */
void sdrob_stream_sync(struct stream *stream);

#endif
