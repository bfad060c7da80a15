/* The writing functions for wide strings. */
#include "checked.h"

#include <stdlib.h>
#include <string.h>

EXPORT wchar_t *sdrob_libc_wmemmove(wchar_t *to, const wchar_t *from, size_t count) {
    return memmove(to, from, count * sizeof *to);
}

ALIAS(wmemcpy, wmemmove);

EXPORT wchar_t *sdrob_libc_wmempcpy(wchar_t *to, const wchar_t *from, size_t count) {
    return sdrob_libc_wmemmove(to, from, count) + count;
}

EXPORT wchar_t *sdrob_libc_wmemset(wchar_t *to, wchar_t character, size_t count) {
    for (size_t i = 0; i < count; i++)
        to[i] = character;
    return to;
}

EXPORT wchar_t *sdrob_libc_wcpcpy(wchar_t *to, const wchar_t *from) {
    return sdrob_libc_wmempcpy(to, from, wcslen(from) + 1) - 1;
}

EXPORT wchar_t *sdrob_libc_wcscpy(wchar_t *to, const wchar_t *from) {
    return sdrob_libc_wmemmove(to, from, wcslen(from) + 1);
}

EXPORT wchar_t *sdrob_libc_wcsncpy(wchar_t *to, const wchar_t *from, size_t count) {
    size_t length = wcsnlen(from, count);
    sdrob_libc_wmemset(sdrob_libc_wmempcpy(to, from, length), L'\0', count - length);
    return to;
}

EXPORT wchar_t *sdrob_libc_wcsncat(wchar_t *to, const wchar_t *from, size_t limit) {
    *sdrob_libc_wmempcpy(to + wcslen(to), from, wcsnlen(from, limit)) = L'\0';
    return to;
}

EXPORT wchar_t *sdrob_libc_wcscat(wchar_t *to, const wchar_t *from) {
    return sdrob_libc_wcsncat(to, from, wcslen(from));
}

EXPORT wchar_t *sdrob_libc_wcsdup(const wchar_t *text) {
    wchar_t *copy = malloc((wcslen(text) + 1) * sizeof *copy);
    return copy ? sdrob_libc_wcscpy(copy, text) : NULL;
}

EXPORT wchar_t *sdrob_libc_wcstok(wchar_t *text, const wchar_t *delimiters, wchar_t **rest) {
    wchar_t *token = text ? text : *rest;
    if (!token) {
        errno = EINVAL;
        return NULL;
    }
    token += wcsspn(token, delimiters);
    wchar_t *end = wcspbrk(token, delimiters);
    *rest = end ? end + 1 : NULL;
    if (end)
        *end = L'\0';
    return *token ? token : NULL;
}
