/* The scanf family. libc's register a clean-up in the thread's descriptor, and write through
 * pointers that only the format describes. */
#include "stream.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Fixed names, whichever dialect this file's headers chose. */
long sdrob_libc_strtol(const char *, char **, int), sdrob_libc_strtoul(const char *, char **, int);
long sdrob_libc___isoc23_strtol(const char *, char **, int);
long sdrob_libc___isoc23_strtoul(const char *, char **, int);

#define SHORT_FIELD 128

/* Before C99, %as asked for allocation. C23 adds binary numbers. */
enum dialect {
    GNU89,
    C99,
    C23
};

enum outcome {
    MATCHED,
    MISMATCHED,
    EXHAUSTED
};

struct conversion {
    enum dialect dialect;
    unsigned position; /* n of %n$, or 0 */
    bool is_suppressed;
    bool allocates;
    size_t width; /* SIZE_MAX if not given */
    size_t size;  /* of an integer */
    bool is_long, is_long_double;
    char letter;
    bool set[UCHAR_MAX + 1];
    void *target;
};

static const char *skip_space(const char *at) {
    while (isspace((unsigned char)*at))
        at++;
    return at;
}

static size_t read_count(const char **format) {
    size_t count = 0;
    for (; isdigit((unsigned char)**format); ++*format)
        count = count < INT_MAX ? count * 10 + (size_t)(**format - '0') : count;
    return count;
}

/* From behind the '['. Returns what follows the ']', or NULL. */
static const char *read_set(const char *format, bool *set) {
    bool is_negated = *format == '^';
    memset(set, is_negated, UCHAR_MAX + 1);
    const unsigned char *first = (const unsigned char *)format + is_negated, *at = first;
    for (; *at != ']' || at == first; at++) {
        if (*at == '\0')
            return NULL;
        if (*at == '-' && at != first && at[1] != ']' && at[-1] <= at[1])
            memset(set + at[-1], !is_negated, (size_t)(at[1] - at[-1]));
        else
            set[*at] = !is_negated;
    }
    return (const char *)at + 1;
}

static const char *read_length(const char *format, struct conversion *how) {
    how->size = sizeof(int);
    if (*format == 'h') {
        how->size = format[1] == 'h' ? sizeof(char) : sizeof(short);
        return format + 1 + (format[1] == 'h');
    }
    if (*format == 'w' && how->dialect == C23) {
        bool is_fast = format[1] == 'f';
        format += 1 + is_fast;
        how->size = read_count(&format) / CHAR_BIT;
        how->size = is_fast && how->size > 1 ? sizeof(long) : how->size;
        return format;
    }
    if (*format == '\0' || !strchr("lLqjzt", *format))
        return format;
    bool is_doubled = format[0] == 'l' && format[1] == 'l';
    how->size = sizeof(long);
    how->is_long = true;
    how->is_long_double = is_doubled || *format == 'L' || *format == 'q';
    return format + 1 + is_doubled;
}

/* From behind the '%'. Returns what follows the conversion, or NULL if it is malformed. */
static const char *read_conversion(const char *format, struct conversion *how) {
    const char *start = format;
    how->position = (unsigned)read_count(&format);
    if (*format++ != '$') {
        how->position = 0;
        format = start;
    }
    for (; *format == '*' || *format == '\'' || *format == 'I'; format++)
        how->is_suppressed |= *format == '*';
    size_t width = read_count(&format);
    how->width = width ? width : SIZE_MAX;
    how->allocates = *format == 'm' || (*format == 'a' && how->dialect == GNU89 && format[1] &&
                                        strchr("sS[", format[1]));
    format = read_length(format + how->allocates, how);
    how->letter = *format++;
    if (how->letter == 'S' || how->letter == 'C') {
        how->is_long = true;
        how->letter = how->letter == 'S' ? 's' : 'c';
    }
    return how->letter == '[' ? read_set(format, how->set) : how->letter ? format : NULL;
}

static void store_integer(const struct conversion *how, long value) {
    if (how->is_suppressed)
        return;
    if (how->size == sizeof(char))
        *(char *)how->target = (char)value;
    else if (how->size == sizeof(short))
        *(short *)how->target = (short)value;
    else if (how->size == sizeof(int))
        *(int *)how->target = (int)value;
    else
        *(long *)how->target = value;
}

/* Each of these returns how much of the field it took, or 0 if that is no number. */

static size_t scan_integer(const char *field, const struct conversion *how) {
    int letter = tolower(how->letter);
    int base = letter == 'i' ? 0 : letter == 'o' ? 8 : letter == 'b' ? 2 : 10;
    base = letter == 'x' || letter == 'p' ? 16 : base;
    if (letter == 'p' && strncasecmp(field, "(nil)", strlen("(nil)")) == 0) {
        store_integer(how, 0);
        return strlen("(nil)");
    }
    bool is_signed = letter == 'd' || letter == 'i', is_c23 = how->dialect == C23 || base == 2;
    char *end;
    long value =
        is_signed ? (is_c23 ? sdrob_libc___isoc23_strtol : sdrob_libc_strtol)(field, &end, base)
                  : (is_c23 ? sdrob_libc___isoc23_strtoul : sdrob_libc_strtoul)(field, &end, base);
    if (end == field)
        return 0;
    store_integer(how, value);
    return (size_t)(end - field);
}

static size_t scan_float(const char *field, const struct conversion *how) {
    union {
        float narrow;
        double plain;
        long double wide;
    } value;
    char *end;
    size_t size = how->is_long_double ? sizeof value.wide
                  : how->is_long      ? sizeof value.plain
                                      : sizeof value.narrow;
    if (how->is_long_double)
        value.wide = strtold(field, &end);
    else if (how->is_long)
        value.plain = strtod(field, &end);
    else
        value.narrow = strtof(field, &end);
    if (end != field && !how->is_suppressed)
        memcpy(how->target, &value, size);
    return (size_t)(end - field);
}

static enum outcome scan_number(const char **input, const struct conversion *how) {
    char small[SHORT_FIELD], *copy = NULL;
    if (how->width != SIZE_MAX) {
        size_t length = strnlen(*input, how->width);
        copy = length < sizeof small ? small : malloc(length + 1);
        if (!copy)
            return EXHAUSTED;
        *(char *)mempcpy(copy, *input, length) = '\0';
    }
    const char *field = copy ? copy : *input;
    size_t used =
        strchr("aAeEfFgG", how->letter) ? scan_float(field, how) : scan_integer(field, how);
    if (copy != small)
        free(copy);
    *input += used;
    return used > 0 ? MATCHED : MISMATCHED;
}

static bool belongs(const struct conversion *how, unsigned char byte) {
    return how->letter == 'c' || (how->letter == 's' ? !isspace(byte) : how->set[byte]);
}

/* Takes up to the width in characters, puts them at `to` unless that is NULL, and counts them. */
static size_t take_characters(const char **input, const struct conversion *how, void *to) {
    size_t width = how->letter == 'c' && how->width == SIZE_MAX ? 1 : how->width, count = 0;
    mbstate_t state = {0};
    for (; count < width && **input && belongs(how, (unsigned char)**input); count++) {
        size_t length = 1;
        if (how->is_long)
            length = mbrtowc(to ? (wchar_t *)to + count : NULL, *input, MB_LEN_MAX, &state);
        else if (to)
            ((char *)to)[count] = **input;
        if (length > MB_LEN_MAX)
            return 0;
        *input += length;
    }
    return count;
}

static enum outcome scan_text(const char **input, const struct conversion *how) {
    const char *start = *input;
    size_t count = take_characters(input, how, NULL), unit = how->is_long ? sizeof(wchar_t) : 1;
    if (count == 0)
        return MISMATCHED;
    if (how->is_suppressed)
        return MATCHED;
    char *to = how->allocates ? (*(char **)how->target = malloc((count + 1) * unit)) : how->target;
    if (how->allocates && !to)
        return EXHAUSTED;
    take_characters(&start, how, to);
    if (how->letter != 'c')
        memset(to + count * unit, 0, unit);
    return MATCHED;
}

static enum outcome match_byte(const char **input, char byte) {
    if (**input != byte)
        return **input ? MISMATCHED : EXHAUSTED;
    ++*input;
    return MATCHED;
}

static enum outcome convert(const char **input, struct conversion *how) {
    if (how->letter != 'c' && how->letter != '[')
        *input = skip_space(*input);
    if (**input == '\0')
        return EXHAUSTED;
    if (how->letter == '%')
        return match_byte(input, '%');
    if (strchr("cs[", how->letter))
        return scan_text(input, how);
    if (how->letter == 'p')
        how->size = sizeof(void *);
    return strchr("diuoxXpbaAeEfFgG", how->letter) ? scan_number(input, how) : MISMATCHED;
}

static void *nth_pointer(va_list arguments, unsigned position) {
    va_list copy;
    va_copy(copy, arguments);
    void *pointer = NULL;
    while (position-- > 0)
        pointer = va_arg(copy, void *);
    va_end(copy);
    return pointer;
}

/* In swscanf, %n counts characters. */
static long count_between(const char *start, const char *end, bool is_wide) {
    return is_wide ? (long)mbsnrtowcs(NULL, &start, (size_t)(end - start), 0, &(mbstate_t){0})
                   : end - start;
}

/* Moves *rest behind what it took. */
static int scan(const char **rest, const char *format, va_list arguments, enum dialect dialect,
                bool is_wide) {
    const char *text = *rest, *input = text;
    enum outcome outcome = MATCHED;
    int assigned = 0;
    for (unsigned taken = 0; *format && outcome == MATCHED;) {
        if (isspace((unsigned char)*format)) {
            format = skip_space(format);
            input = skip_space(input);
            continue;
        }
        if (*format != '%') {
            outcome = match_byte(&input, *format++);
            continue;
        }
        struct conversion how = {.dialect = dialect};
        if (!(format = read_conversion(format + 1, &how)))
            break;
        bool assigns = !how.is_suppressed && how.letter != '%';
        if (assigns)
            how.target = nth_pointer(arguments, how.position ? how.position : ++taken);
        if (how.letter == 'n')
            store_integer(&how, count_between(text, input, is_wide));
        else if ((outcome = convert(&input, &how)) == MATCHED)
            assigned += assigns;
    }
    *rest = input;
    return outcome == EXHAUSTED && assigned == 0 ? EOF : assigned;
}

/* One call sees what the buffer holds: at least half of it, unless the stream is a pipe. */
static int scan_stream(struct stream *stream, const char *format, va_list arguments,
                       enum dialect dialect) {
    size_t ready = stream->end - stream->next;
    if (ready < STREAM_BUFFER / 2) {
        int saved_errno = errno;
        bool would_wait = ftell(&stream->public) < 0;
        errno = saved_errno;
        stream->buffer[stream->end] = '\0';
        if (!would_wait || *skip_space(stream->buffer + stream->next) == '\0')
            sdrob_stream_fill(stream);
    }
    stream->buffer[stream->end] = '\0';
    const char *rest = stream->buffer + stream->next;
    int assigned = scan(&rest, format, arguments, dialect, false);
    stream->next = (size_t)(rest - stream->buffer);
    if (assigned == EOF && stream->next == stream->end)
        sdrob_stream_fill(stream);
    return assigned;
}

static int scan_wide(const wchar_t *text, const wchar_t *format, va_list arguments,
                     enum dialect dialect) {
    char *narrow_text = sdrob_narrow(text), *narrow_format = sdrob_narrow(format);
    int assigned = EOF;
    if (narrow_text && narrow_format)
        assigned = scan(&(const char *){narrow_text}, narrow_format, arguments, dialect, true);
    free(narrow_text);
    free(narrow_format);
    return assigned;
}

/* Defines the six functions whose names start with `prefix`. */
#define DIALECT(prefix, dialect)                                                                   \
    int exact_##prefix##vsscanf(const char *, const char *, va_list) __asm__(#prefix "vsscanf");   \
    int exact_##prefix##vswscanf(const wchar_t *, const wchar_t *,                                 \
                                 va_list) __asm__(#prefix "vswscanf");                             \
    EXPORT int sdrob_libc_##prefix##vsscanf(const char *text, const char *format, va_list list) {  \
        return in_domain() ? scan(&text, format, list, dialect, false)                             \
                           : exact_##prefix##vsscanf(text, format, list);                          \
    }                                                                                              \
    EXPORT int sdrob_libc_##prefix##vswscanf(const wchar_t *text, const wchar_t *format,           \
                                             va_list list) {                                       \
        return in_domain() ? scan_wide(text, format, list, dialect)                                \
                           : exact_##prefix##vswscanf(text, format, list);                         \
    }                                                                                              \
    int exact_##prefix##vfscanf(FILE *, const char *, va_list) __asm__(#prefix "vfscanf");         \
    EXPORT int sdrob_libc_##prefix##vfscanf(FILE *file, const char *format, va_list list) {        \
        return own_stream(file) ? scan_stream(own_stream(file), format, list, dialect)             \
                                : exact_##prefix##vfscanf(file, format, list);                     \
    }                                                                                              \
    EXPORT int sdrob_libc_##prefix##fscanf(FILE *file, const char *format, ...) {                  \
        RETURN_WITH_LIST(format, sdrob_libc_##prefix##vfscanf(file, format, arguments));           \
    }                                                                                              \
    EXPORT int sdrob_libc_##prefix##sscanf(const char *text, const char *format, ...) {            \
        RETURN_WITH_LIST(format, sdrob_libc_##prefix##vsscanf(text, format, arguments));           \
    }                                                                                              \
    EXPORT int sdrob_libc_##prefix##swscanf(const wchar_t *text, const wchar_t *format, ...) {     \
        RETURN_WITH_LIST(format, sdrob_libc_##prefix##vswscanf(text, format, arguments));          \
    }
DIALECT(, GNU89)
DIALECT(__isoc99_, C99)
#if __GLIBC_PREREQ(2, 38)
DIALECT(__isoc23_, C23)
#endif
