/* Reading from a domain's own streams. Any other stream goes to libc, and so rolls back. */
#include "stream.h"

#include <stdlib.h>
#include <string.h>

#define NO_DELIMITER EOF

/* Copies up to `size` bytes, and stops behind the delimiter. */
static size_t take(struct stream *stream, char *to, size_t size, int delimiter) {
    size_t done = 0;
    for (const char *found = NULL; !found && done < size;) {
        if (stream->next == stream->end && !sdrob_stream_fill(stream))
            break;
        const char *from = stream->buffer + stream->next;
        size_t ready = stream->end - stream->next, part = size - done < ready ? size - done : ready;
        if (delimiter != NO_DELIMITER && (found = memchr(from, delimiter, part)))
            part = (size_t)(found - from) + 1;
        memcpy(to + done, from, part);
        stream->next += part;
        done += part;
    }
    return done;
}

EXPORT size_t sdrob_libc_fread(void *to, size_t size, size_t count, FILE *file) {
    struct stream *stream = own_stream(file);
    if (!stream)
        return fread(to, size, count, file);
    return size == 0 ? 0 : take(stream, to, size * count, NO_DELIMITER) / size;
}

EXPORT size_t sdrob_libc___fread_chk(void *to, size_t room, size_t size, size_t count, FILE *file) {
    size_t total;
    require_room(to, __builtin_mul_overflow(size, count, &total) ? SIZE_MAX : total, room);
    return sdrob_libc_fread(to, size, count, file);
}

EXPORT int sdrob_libc_fgetc(FILE *file) {
    struct stream *stream = own_stream(file);
    if (!stream)
        return fgetc(file);
    if (stream->next == stream->end && !sdrob_stream_fill(stream))
        return EOF;
    return (unsigned char)stream->buffer[stream->next++];
}

/* What getc_unlocked becomes. */
EXPORT int sdrob_libc___uflow(FILE *file) {
    return own_stream(file) ? sdrob_libc_fgetc(file) : __uflow(file);
}

EXPORT int sdrob_libc_ungetc(int character, FILE *file) {
    struct stream *stream = own_stream(file);
    if (!stream)
        return ungetc(character, file);
    if (character == EOF || stream->end - stream->next == STREAM_BUFFER)
        return EOF;
    if (stream->next == 0)
        memmove(stream->buffer + ++stream->next, stream->buffer, stream->end++);
    file->_flags &= ~_IO_EOF_SEEN;
    stream->buffer[--stream->next] = (char)character;
    return (unsigned char)character;
}

EXPORT char *sdrob_libc_fgets(char *to, int size, FILE *file) {
    struct stream *stream = own_stream(file);
    if (!stream)
        return fgets(to, size, file);
    size_t length = size > 1 ? take(stream, to, (size_t)size - 1, '\n') : 0;
    if (length == 0 && size != 1)
        return NULL;
    to[length] = '\0';
    return to;
}

EXPORT char *sdrob_libc___fgets_chk(char *to, size_t room, int size, FILE *file) {
    /* As in libc, only a line that really is too long fails. */
    bool is_cut = size > 0 && (size_t)size > room;
    char *line = sdrob_libc_fgets(to, is_cut ? (int)room : size, file);
    if (line && is_cut && strlen(line) + 1 == room && !strchr(line, '\n') &&
        sdrob_libc_fgetc(file) != EOF)
        require_room(to, (size_t)size, room);
    return line;
}

EXPORT ssize_t sdrob_libc_getdelim(char **line, size_t *size, int delimiter, FILE *file) {
    struct stream *stream = own_stream(file);
    if (!stream) {
        /* libc would grow the line with its own realloc. */
        if (*line && sdrob_is_heap(*line)) {
            free(*line);
            *line = NULL;
        }
        return getdelim(line, size, delimiter, file);
    }
    size_t length = 0, part;
    do {
        if (!*line || length + 1 >= *size) {
            char *grown = realloc(*line, 2 * length + LINE_MAX);
            if (!grown)
                return -1;
            *line = grown;
            *size = 2 * length + LINE_MAX;
        }
        part = take(stream, *line + length, *size - length - 1, (unsigned char)delimiter);
        (*line)[length += part] = '\0';
    } while (part > 0 && (*line)[length - 1] != (char)delimiter);
    return length > 0 ? (ssize_t)length : -1;
}

EXPORT ssize_t sdrob_libc_getline(char **line, size_t *size, FILE *file) {
    return sdrob_libc_getdelim(line, size, '\n', file);
}

EXPORT int sdrob_libc_feof(FILE *file) {
    return sdrob_is_isolated() ? feof_unlocked(file) : feof(file);
}

ALIAS(__getdelim, getdelim);
ALIAS(getc, fgetc);
ALIAS(getc_unlocked, fgetc);
ALIAS(fgetc_unlocked, fgetc);
ALIAS(fread_unlocked, fread);
ALIAS(__fread_unlocked_chk, __fread_chk);
