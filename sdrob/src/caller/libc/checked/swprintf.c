/* swprintf. libc's takes a lock to set up its wide stream. This one handles characters and strings
 * itself, and has snprintf format the rest. It has no numbered arguments. */
#include "checked.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int __vswprintf_chk(wchar_t *, size_t, int, size_t, const wchar_t *, va_list);

struct output {
    wchar_t *to;
    size_t size;
    size_t length; /* goes on counting when `to` is full */
};

struct conversion {
    char flags[8];
    int width, precision;
    char length[3], letter;
};

static void put(struct output *output, wchar_t character) {
    if (output->length < output->size)
        output->to[output->length] = character;
    output->length++;
}

static void put_padded(struct output *output, const wchar_t *text, size_t count, int width) {
    for (long gap = (long)count; gap < width; gap++)
        put(output, L' ');
    for (size_t i = 0; i < count; i++)
        put(output, text[i]);
    for (long gap = (long)count; gap < -(long)width; gap++)
        put(output, L' ');
}

static bool put_narrow(struct output *output, const char *text, size_t limit, int width) {
    size_t most = strnlen(text, limit < INT_MAX ? limit * MB_LEN_MAX : limit);
    most = most < limit ? most : limit;
    wchar_t *wide = calloc(most + 1, sizeof *wide);
    size_t count = wide ? mbstowcs(wide, text, most) : SIZE_MAX;
    if (count != SIZE_MAX)
        put_padded(output, wide, count, width);
    free(wide);
    return count != SIZE_MAX;
}

static const wchar_t *read_set(const wchar_t *at, const wchar_t *set, char *to, size_t size) {
    while (--size > 0 && *at && wcschr(set, *at))
        *to++ = (char)*at++;
    return at;
}

static int read_number(const wchar_t **at, va_list *arguments) {
    if (**at == L'*') {
        ++*at;
        return va_arg(*arguments, int);
    }
    int number = 0;
    for (; **at >= L'0' && **at <= L'9' && number < INT_MAX / 10; ++*at)
        number = number * 10 + (int)(**at - L'0');
    return number;
}

static bool put_text(struct output *output, const struct conversion *how, va_list *arguments) {
    bool is_wide = *how->length == 'l' || how->letter == 'S' || how->letter == 'C';
    int width = strchr(how->flags, '-') ? -abs(how->width) : how->width;
    size_t limit = how->precision < 0 ? SIZE_MAX : (size_t)how->precision;
    if (how->letter == 'c' || how->letter == 'C') {
        int value = va_arg(*arguments, int);
        put_padded(output, &(wchar_t){(wchar_t)(is_wide ? (wint_t)value : btowc(value))}, 1, width);
        return true;
    }
    const void *text = va_arg(*arguments, const void *);
    if (!text || !is_wide)
        return put_narrow(output, text ? text : "(null)", limit, width);
    put_padded(output, text, wcsnlen(text, limit), width);
    return true;
}

static bool put_number(struct output *output, const struct conversion *how, va_list *arguments) {
    char format[32], *text;
    snprintf(format, sizeof format, "%%%s*.*%s%c", how->flags, how->length, how->letter);
#define PRINT(type) asprintf(&text, format, how->width, how->precision, va_arg(*arguments, type))
    int length;
    // NOLINTBEGIN(bugprone-branch-clone): it overlooks the types
    if (strchr("aAeEfFgG", how->letter))
        length = *how->length == 'L' ? PRINT(long double) : PRINT(double);
    else if (how->letter == 'p' || (*how->length && *how->length != 'h'))
        length = PRINT(long);
    else
        length = PRINT(int);
    // NOLINTEND(bugprone-branch-clone)
    if (length < 0)
        return false;
    bool is_done = put_narrow(output, text, SIZE_MAX, 0);
    free(text);
    return is_done;
}

/* From behind the '%'. Returns what follows the conversion, or NULL with errno set. */
static const wchar_t *convert(struct output *output, const wchar_t *at, va_list *arguments) {
    struct conversion how = {.precision = -1};
    at = read_set(at, L"-+ #0'", how.flags, sizeof how.flags);
    how.width = read_number(&at, arguments);
    if (*at == L'.') {
        at++;
        how.precision = read_number(&at, arguments);
    }
    at = read_set(at, L"hlLqjzt", how.length, sizeof how.length);
    if (read_set(at, L"%cCsSdiuoxXbpnaAeEfFgG", &how.letter, 2) == at) {
        errno = EINVAL;
        return NULL;
    }
    if (how.letter == '%')
        put(output, L'%');
    else if (!(strchr("cCsS", how.letter) ? put_text : put_number)(output, &how, arguments))
        return NULL;
    return at + 1;
}

EXPORT int sdrob_libc___vswprintf_chk(wchar_t *to, size_t size, int flag, size_t room,
                                      const wchar_t *format, va_list arguments) {
    if (!sdrob_is_isolated())
        return __vswprintf_chk(to, size, flag, room, format, arguments);
    require_room(to, size, room);
    struct output output = {to, size, 0};
    va_list copy;
    va_copy(copy, arguments);
    while (format && *format)
        if (*format == L'%')
            format = convert(&output, format + 1, &copy);
        else
            put(&output, *format++);
    va_end(copy);
    if (size > 0)
        to[output.length < size ? output.length : size - 1] = L'\0';
    return format && output.length < size ? (int)output.length : -1;
}

EXPORT int sdrob_libc_vswprintf(wchar_t *to, size_t size, const wchar_t *format,
                                va_list arguments) {
    return sdrob_libc___vswprintf_chk(to, size, 0, SIZE_MAX, format, arguments);
}

EXPORT int sdrob_libc_swprintf(wchar_t *to, size_t size, const wchar_t *format, ...) {
    RETURN_WITH_LIST(format, sdrob_libc_vswprintf(to, size, format, arguments));
}

EXPORT int sdrob_libc___swprintf_chk(wchar_t *to, size_t size, int flag, size_t room,
                                     const wchar_t *format, ...) {
    RETURN_WITH_LIST(format, sdrob_libc___vswprintf_chk(to, size, flag, room, format, arguments));
}
