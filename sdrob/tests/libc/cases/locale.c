/* The tests run these in the C locale, and in one with UTF-8 and a decimal comma. */
#include "../cases.h"

#include <langinfo.h>
#include <libintl.h>
#include <limits.h>
#include <locale.h>
#include <stdlib.h>
#include <uchar.h>
#include <wchar.h>
#include <wctype.h>

static const char *const texts[] = {"", "plain", "\xc3\xa4\xe2\x82\xac\xf0\x9f\x98\x80!",
                                    "a\xe2\x82", "a\xff"};
#define TEXTS (sizeof texts / sizeof *texts)

SAME(conventions) {
    const struct lconv *all = localeconv();
    SAY("%s|%s|%s|%s|%s|%s|%s|%s|%s|%s", all->decimal_point, all->thousands_sep, all->grouping,
        all->int_curr_symbol, all->currency_symbol, all->mon_decimal_point, all->mon_thousands_sep,
        all->mon_grouping, all->positive_sign, all->negative_sign);
    for (const char *field = &all->int_frac_digits; field <= &all->int_n_sign_posn; field++)
        SAY("%d", *field);
    char *name = strdup(setlocale(LC_NUMERIC, NULL));
    SAY("%s %s %s", setlocale(LC_NUMERIC, name), setlocale(LC_ALL, NULL), nl_langinfo(CODESET));
    SAY("%d %s", setlocale(LC_ALL, "no such locale") == NULL, gettext("no translation"));
    free(name);
    double number = 0;
    SAY("%d", sscanf(OPAQUE(&"1,5"[0]), "%lf", &number));
    SAY("%.1f", number);
}

SAME(numbers_in_the_c_locale) {
    locale_t plain = newlocale(LC_NUMERIC_MASK, "C", (locale_t)0);
    SAY("%d", strtod_l(OPAQUE(&"1.5"[0]), NULL, plain) == 1.5);
    if (*localeconv()->decimal_point == '.') {
        locale_t before = uselocale(plain);
        SAY("%.1f", strtod(OPAQUE(&"2.5"[0]), NULL));
        uselocale(before);
    }
    freelocale(plain);
}

SAME(collation) {
    char key[256];
    wchar_t wide_key[64];
    SAY("%d %d", strcoll(OPAQUE(&"a"[0]), "B") < 0, wcscoll(OPAQUE(&L"a"[0]), L"B") < 0);
    SAY("%zu %s", strxfrm(key, "aB", sizeof key), key);
    SAY("%zu", wcsxfrm(wide_key, L"aB", 64));
    SAY("%d %u %d", !!iswalpha(OPAQUE(0xe4)), towupper(OPAQUE(0xe4)), wcwidth(OPAQUE(0x20ac)));
}

SAME(multibyte_strings) {
    for (size_t i = 0; i < TEXTS; i++) {
        wchar_t wide[16] = {0};
        char narrow[64] = "";
        SAY_RESULT(mbstowcs(NULL, texts[i], 0));
        for (size_t size = 0; size < 12; size++) {
            const char *from = texts[i];
            SAY_RESULT(mbsrtowcs(wide, &from, size, &(mbstate_t){0}));
            /* After a cut character glibc points behind it, and the C standard before it. */
            if (errno == 0)
                SAY("%td", from ? from - texts[i] : -1);
        }
        if (mbstowcs(wide, texts[i], 16) == (size_t)-1)
            continue;
        SAY_RESULT(wcstombs(NULL, wide, 0));
        for (size_t size = 0; size < 12; size++) {
            const wchar_t *from = wide;
            SAY_RESULT(wcsrtombs(narrow, &from, size, NULL));
            SAY("%td %s", from ? from - wide : -1, narrow);
        }
    }
    SAY_RESULT(wcstombs(NULL, OPAQUE(&L"a\xd800"[0]), 0));
}

SAME(multibyte_characters) {
    for (size_t i = 0; i < TEXTS; i++) {
        mbstate_t state = {0};
        wchar_t character = 0;
        SAY("%d %d %zu", mblen(texts[i], 4), mbtowc(&character, texts[i], 4), MB_CUR_MAX);
        size_t length = 1;
        for (const char *at = texts[i]; *at && length != (size_t)-1; at++) {
            length = mbrtowc(&character, at, 1, &state);
            SAY("%zd %x", (ssize_t)length, (unsigned)character);
        }
    }
    char bytes[MB_LEN_MAX];
    SAY_RESULT(wcrtomb(bytes, OPAQUE(0x20ac), NULL));
    SAY_RESULT(wctomb(bytes, OPAQUE(0x41)));
    SAY("%x %x %d %d", btowc(OPAQUE('a')), btowc(OPAQUE(EOF)), wctob(OPAQUE(0x61)),
        wctob(OPAQUE(0x20ac)));
}

SAME(surrogate_pairs) {
    mbstate_t reading = {0}, writing = {0};
    char bytes[MB_LEN_MAX];
    char16_t unit = 0;
    const char *at = texts[2];
    for (ssize_t length;
         (length = (ssize_t)mbrtoc16(&unit, at, 4, &reading)) > 0 || length == -3;) {
        size_t written = c16rtomb(bytes, unit, &writing);
        SAY("%zd %x %zu %.*s", length, unit, written, (int)written, bytes);
        at += length > 0 ? length : 0;
    }
    SAY("%td", at - texts[2]);
}

STRAYS(mbstowcs, mbstowcs(victim, "abc", 8));
STRAYS(wcstombs, wcstombs(victim, L"abc", 8));
STRAYS(mbrtowc, mbrtowc(victim, "a", 1, NULL));
STRAYS(strxfrm, strxfrm(victim, "abc", 64));
STRAYS(wcsxfrm, wcsxfrm(victim, L"abc", 64));
