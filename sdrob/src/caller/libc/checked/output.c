/* Output to stdout and stderr, which root adds to its streams, to the domain's own streams and to
 * new memory. Any other stream goes to libc, and so rolls back. */
#include "stream.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int __vfprintf_chk(FILE *, int, const char *, va_list);
int __vdprintf_chk(int, int, const char *, va_list);
int __vasprintf_chk(char **, int, const char *, va_list);

static bool is_served(FILE *stream) {
    return own_stream(stream) || ((stream == stdout || stream == stderr) && sdrob_is_isolated());
}

/* Returns how much was written. The copy makes a wild pointer the domain's fault, and not root's.
 */
static size_t put(FILE *stream, const char *bytes, size_t size) {
    if (own_stream(stream))
        return sdrob_stream_write(own_stream(stream), bytes, size);
    char chunk[SERVICE_CHUNK];
    size_t done = 0;
    while (done < size) {
        size_t part = size - done < sizeof chunk ? size - done : sizeof chunk;
        memcpy(chunk, bytes + done, part);
        size_t written =
            (size_t)sdrob_current_service(SERVICE_WRITE, stream == stdout, chunk, part);
        done += written;
        if (written < part)
            break;
    }
    return done;
}

EXPORT int sdrob_libc___vasprintf_chk(char **result, int flag, const char *format,
                                      va_list arguments) {
    if (!in_domain())
        return __vasprintf_chk(result, flag, format, arguments);
    va_list copy;
    va_copy(copy, arguments);
    int length = vsnprintf(NULL, 0, format, copy);
    va_end(copy);
    char *text = length < 0 ? NULL : malloc((size_t)length + 1);
    if (!text)
        return -1;
    *result = text;
    return vsnprintf(text, (size_t)length + 1, format, arguments);
}

EXPORT int sdrob_libc___vfprintf_chk(FILE *stream, int flag, const char *format,
                                     va_list arguments) {
    if (!is_served(stream))
        return flag ? __vfprintf_chk(stream, flag, format, arguments)
                    : vfprintf(stream, format, arguments);
    /* A complaint of a full heap must not need the heap. */
    char line[SERVICE_CHUNK], *text = line;
    va_list copy;
    va_copy(copy, arguments);
    int length = vsnprintf(line, sizeof line, format, copy);
    va_end(copy);
    if (length >= (int)sizeof line)
        length = sdrob_libc___vasprintf_chk(&text, flag, format, arguments);
    if (length > 0 && put(stream, text, (size_t)length) < (size_t)length)
        length = -1;
    if (text != line)
        free(text);
    return length;
}

EXPORT int sdrob_libc___vdprintf_chk(int file, int flag, const char *format, va_list arguments) {
    if (!in_domain())
        return __vdprintf_chk(file, flag, format, arguments);
    char *text = NULL;
    int length = sdrob_libc___vasprintf_chk(&text, flag, format, arguments);
    for (ssize_t done = 0, written; done < length; done += written)
        if ((written = write(file, text + done, (size_t)(length - done))) < 0)
            length = -1;
    free(text);
    return length;
}

EXPORT size_t sdrob_libc_fwrite(const void *bytes, size_t size, size_t count, FILE *stream) {
    if (!is_served(stream))
        return fwrite(bytes, size, count, stream);
    return size == 0 ? 0 : put(stream, bytes, size * count) / size;
}

EXPORT int sdrob_libc_fputs(const char *text, FILE *stream) {
    if (!is_served(stream))
        return fputs(text, stream);
    return put(stream, text, strlen(text)) == strlen(text) ? 1 : EOF;
}

EXPORT int sdrob_libc_fputc(int character, FILE *stream) {
    if (!is_served(stream))
        return fputc(character, stream);
    char byte = (char)character;
    return put(stream, &byte, 1) == 1 ? (unsigned char)byte : EOF;
}

ALIAS(putc, fputc);
ALIAS(putc_unlocked, fputc);
ALIAS(fputc_unlocked, fputc);
ALIAS(fputs_unlocked, fputs);
ALIAS(fwrite_unlocked, fwrite);

/* What putc_unlocked becomes. */
EXPORT int sdrob_libc___overflow(FILE *stream, int character) {
    return is_served(stream) ? sdrob_libc_fputc(character, stream) : __overflow(stream, character);
}

EXPORT int sdrob_libc_fflush(FILE *stream) {
    if (own_stream(stream)) {
        sdrob_stream_sync(own_stream(stream));
        return 0;
    }
    if (!is_served(stream ? stream : stdout))
        return fflush(stream);
    return (int)sdrob_current_service(SERVICE_FLUSH, stream != stderr, NULL, 0);
}

EXPORT int sdrob_libc_ferror(FILE *stream) {
    return sdrob_is_isolated() ? ferror_unlocked(stream) : ferror(stream);
}

EXPORT int sdrob_libc_vfprintf(FILE *stream, const char *format, va_list arguments) {
    return sdrob_libc___vfprintf_chk(stream, 0, format, arguments);
}

EXPORT int sdrob_libc_vprintf(const char *format, va_list arguments) {
    return sdrob_libc___vfprintf_chk(stdout, 0, format, arguments);
}

EXPORT int sdrob_libc___vprintf_chk(int flag, const char *format, va_list arguments) {
    return sdrob_libc___vfprintf_chk(stdout, flag, format, arguments);
}

EXPORT int sdrob_libc_vdprintf(int file, const char *format, va_list arguments) {
    return sdrob_libc___vdprintf_chk(file, 0, format, arguments);
}

EXPORT int sdrob_libc_vasprintf(char **result, const char *format, va_list arguments) {
    return sdrob_libc___vasprintf_chk(result, 0, format, arguments);
}

EXPORT int sdrob_libc_fprintf(FILE *stream, const char *format, ...) {
    RETURN_WITH_LIST(format, sdrob_libc___vfprintf_chk(stream, 0, format, arguments));
}

EXPORT int sdrob_libc___fprintf_chk(FILE *stream, int flag, const char *format, ...) {
    RETURN_WITH_LIST(format, sdrob_libc___vfprintf_chk(stream, flag, format, arguments));
}

EXPORT int sdrob_libc_printf(const char *format, ...) {
    RETURN_WITH_LIST(format, sdrob_libc___vfprintf_chk(stdout, 0, format, arguments));
}

EXPORT int sdrob_libc___printf_chk(int flag, const char *format, ...) {
    RETURN_WITH_LIST(format, sdrob_libc___vfprintf_chk(stdout, flag, format, arguments));
}

EXPORT int sdrob_libc_dprintf(int file, const char *format, ...) {
    RETURN_WITH_LIST(format, sdrob_libc___vdprintf_chk(file, 0, format, arguments));
}

EXPORT int sdrob_libc___dprintf_chk(int file, int flag, const char *format, ...) {
    RETURN_WITH_LIST(format, sdrob_libc___vdprintf_chk(file, flag, format, arguments));
}

EXPORT int sdrob_libc_asprintf(char **result_text, const char *format, ...) {
    RETURN_WITH_LIST(format, sdrob_libc___vasprintf_chk(result_text, 0, format, arguments));
}

EXPORT int sdrob_libc___asprintf_chk(char **result_text, int flag, const char *format, ...) {
    RETURN_WITH_LIST(format, sdrob_libc___vasprintf_chk(result_text, flag, format, arguments));
}

EXPORT int sdrob_libc_putchar(int character) {
    return sdrob_libc_fputc(character, stdout);
}

EXPORT int sdrob_libc_puts(const char *text) {
    return sdrob_is_isolated() ? sdrob_libc_printf("%s\n", text) : puts(text);
}

EXPORT void sdrob_libc_perror(const char *prefix) {
    if (!sdrob_is_isolated())
        perror(prefix);
    else if (prefix && *prefix)
        sdrob_libc_fprintf(stderr, "%s: %s\n", prefix, strerror(errno));
    else
        sdrob_libc_fprintf(stderr, "%s\n", strerror(errno));
}
