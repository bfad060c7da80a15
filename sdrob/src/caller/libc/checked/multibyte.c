/* Between multibyte and wide characters, one character at a time. */
#include "checked.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <uchar.h>

#define INVALID ((size_t)-1)
#define INCOMPLETE ((size_t)-2)
#define SECOND_HALF ((size_t)-3)

/* A state that holds half of a surrogate pair. libc's own never has this count. */
#define HOLDS_SURROGATE INT_MIN

static mbstate_t *for_decoding(mbstate_t *state) {
    sdrob_load_locale();
    return state ? state : &sdrob_statics()->decoding;
}

static mbstate_t *for_encoding(mbstate_t *state) {
    sdrob_load_locale();
    return state ? state : &sdrob_statics()->encoding;
}

EXPORT size_t sdrob_libc_mbrtowc(wchar_t *to, const char *from, size_t size, mbstate_t *state) {
    if (!sdrob_is_isolated())
        return mbrtowc(to, from, size, state);
    return sdrob_decode(to, from, size, for_decoding(state));
}

EXPORT size_t sdrob_libc___wcrtomb_chk(char *to, wchar_t character, mbstate_t *state, size_t room) {
    char bytes[MB_LEN_MAX];
    size_t length = sdrob_is_isolated()
                        ? sdrob_encode(bytes, to ? character : L'\0', for_encoding(state))
                        : wcrtomb(to ? bytes : NULL, character, state);
    if (to && length != INVALID) {
        require_room(to, length, room);
        memcpy(to, bytes, length);
    }
    return length;
}

EXPORT size_t sdrob_libc_wcrtomb(char *to, wchar_t character, mbstate_t *state) {
    return sdrob_libc___wcrtomb_chk(to, character, state, SIZE_MAX);
}

/* A wide character is its Unicode number. */
ALIAS(mbrtoc32, mbrtowc);
ALIAS(c32rtomb, wcrtomb);

EXPORT size_t sdrob_libc_mbrlen(const char *from, size_t size, mbstate_t *state) {
    return sdrob_is_isolated() ? sdrob_libc_mbrtowc(NULL, from, size, state)
                               : __mbrlen(from, size, state);
}

ALIAS(__mbrlen, mbrlen);

/* No locale of glibc's has shift states. */
EXPORT int sdrob_libc_mbtowc(wchar_t *to, const char *from, size_t size) {
    if (!sdrob_is_isolated())
        return mbtowc(to, from, size);
    size_t length = from ? sdrob_libc_mbrtowc(to, from, size, &(mbstate_t){0}) : 0;
    return length >= INCOMPLETE ? -1 : (int)length;
}

EXPORT int sdrob_libc_mblen(const char *from, size_t size) {
    return sdrob_is_isolated() ? sdrob_libc_mbtowc(NULL, from, size) : mblen(from, size);
}

EXPORT int sdrob_libc___wctomb_chk(char *to, wchar_t character, size_t room) {
    if (!sdrob_is_isolated() && room >= MB_CUR_MAX)
        return wctomb(to, character);
    return to ? (int)sdrob_libc___wcrtomb_chk(to, character, &(mbstate_t){0}, room) : 0;
}

EXPORT int sdrob_libc_wctomb(char *to, wchar_t character) {
    return sdrob_libc___wctomb_chk(to, character, SIZE_MAX);
}

EXPORT wint_t sdrob_libc_btowc(int byte) {
    wchar_t character;
    int saved_errno = errno;
    bool is_whole =
        byte != EOF && sdrob_libc_mbrtowc(&character, &(char){(char)byte}, 1, &(mbstate_t){0}) <= 1;
    errno = saved_errno;
    return is_whole ? (wint_t)character : WEOF;
}

EXPORT int sdrob_libc_wctob(wint_t character) {
    char bytes[MB_LEN_MAX];
    int saved_errno = errno;
    bool is_single = sdrob_libc_wcrtomb(bytes, (wchar_t)character, &(mbstate_t){0}) == 1;
    errno = saved_errno;
    return is_single ? (unsigned char)bytes[0] : EOF;
}

EXPORT size_t sdrob_libc_mbrtoc16(char16_t *to, const char *from, size_t size, mbstate_t *state) {
    if (!sdrob_is_isolated())
        return mbrtoc16(to, from, size, state);
    state = for_decoding(state);
    wchar_t character = (wchar_t)state->__value.__wch;
    size_t length = SECOND_HALF;
    if (state->__count == HOLDS_SURROGATE)
        *state = (mbstate_t){0};
    else if ((length = sdrob_decode(&character, from, size, state)) >= INCOMPLETE)
        return length;
    if (character > 0xffff) {
        *state = (mbstate_t){HOLDS_SURROGATE, {.__wch = 0xdc00 + (character & 0x3ff)}};
        character = 0xd800 + ((character - 0x10000) >> 10);
    }
    if (to && from)
        *to = (char16_t)character;
    return length;
}

EXPORT size_t sdrob_libc_c16rtomb(char *to, char16_t unit, mbstate_t *state) {
    if (!sdrob_is_isolated())
        return c16rtomb(to, unit, state);
    state = for_encoding(state);
    wchar_t character = unit;
    if (state->__count == HOLDS_SURROGATE) {
        wchar_t high = (wchar_t)state->__value.__wch;
        character =
            unit >> 10 == 0xdc00 >> 10 ? 0x10000 + ((high & 0x3ff) << 10 | (unit & 0x3ff)) : high;
        *state = (mbstate_t){0};
    } else if (to && unit >> 10 == 0xd800 >> 10) {
        *state = (mbstate_t){HOLDS_SURROGATE, {.__wch = unit}};
        return 0;
    }
    return sdrob_libc_wcrtomb(to, character, state);
}

/* Without a destination these only count, and change neither the source nor the state. */

EXPORT size_t sdrob_libc_mbsnrtowcs(wchar_t *to, const char **from, size_t limit, size_t size,
                                    mbstate_t *state) {
    if (!sdrob_is_isolated())
        return limit == SIZE_MAX ? mbsrtowcs(to, from, size, state)
                                 : mbsnrtowcs(to, from, limit, size, state);
    state = for_decoding(state);
    mbstate_t scratch = *state;
    const char *at = *from;
    size_t count = 0, length = 1;
    while ((!to || count < size) && limit > 0) {
        size_t window = limit < MB_LEN_MAX ? limit : MB_LEN_MAX;
        length = sdrob_decode(to ? to + count : NULL, at, window, to ? state : &scratch);
        if (length == 0 || length == INVALID)
            break;
        count += length != INCOMPLETE;
        at += length == INCOMPLETE ? window : length;
        limit -= length == INCOMPLETE ? window : length;
    }
    if (to)
        *from = length == 0 ? NULL : at;
    return length == INVALID ? INVALID : count;
}

EXPORT size_t sdrob_libc_wcsnrtombs(char *to, const wchar_t **from, size_t limit, size_t size,
                                    mbstate_t *state) {
    if (!sdrob_is_isolated())
        return limit == SIZE_MAX ? wcsrtombs(to, from, size, state)
                                 : wcsnrtombs(to, from, limit, size, state);
    mbstate_t own = *for_encoding(state);
    const wchar_t *at = *from;
    size_t count = 0, length = 0;
    for (; at && limit > 0 && (!to || count < size); limit--) {
        char bytes[MB_LEN_MAX];
        length = sdrob_encode(bytes, *at, &own);
        if (length == INVALID || (to && length > size - count))
            break;
        if (to)
            memcpy(to + count, bytes, length);
        count += length - (*at == L'\0');
        at = *at ? at + 1 : NULL;
    }
    if (to)
        *from = at;
    return length == INVALID ? INVALID : count;
}

EXPORT size_t sdrob_libc_mbsrtowcs(wchar_t *to, const char **from, size_t size, mbstate_t *state) {
    return sdrob_libc_mbsnrtowcs(to, from, SIZE_MAX, size, state);
}

EXPORT size_t sdrob_libc_wcsrtombs(char *to, const wchar_t **from, size_t size, mbstate_t *state) {
    return sdrob_libc_wcsnrtombs(to, from, SIZE_MAX, size, state);
}

EXPORT size_t sdrob_libc_mbstowcs(wchar_t *to, const char *from, size_t size) {
    return sdrob_libc_mbsrtowcs(to, &from, size, &(mbstate_t){0});
}

EXPORT size_t sdrob_libc_wcstombs(char *to, const wchar_t *from, size_t size) {
    return sdrob_libc_wcsrtombs(to, &from, size, &(mbstate_t){0});
}

char *sdrob_narrow(const wchar_t *text) {
    size_t length = sdrob_libc_wcstombs(NULL, text, 0);
    char *narrow = length == INVALID ? NULL : malloc(length + 1);
    if (narrow)
        sdrob_libc_wcstombs(narrow, text, length + 1);
    return narrow;
}
