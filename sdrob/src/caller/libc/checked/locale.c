/* A domain uses the locale that root chose, and cannot change it. */
#include "checked.h"

#include <langinfo.h>
#include <string.h>

void sdrob_load_locale(void) {
    struct statics *statics = sdrob_statics();
    if (statics->loaded_codeset == nl_langinfo(CODESET) &&
        statics->loaded_dates == nl_langinfo(D_FMT))
        return;
    sdrob_current_service(SERVICE_LOAD_LOCALE, 0, NULL, 0);
    statics->loaded_codeset = nl_langinfo(CODESET);
    statics->loaded_dates = nl_langinfo(D_FMT);
}

/* Asking for the locale that is in force succeeds, as code that saves and restores it expects. */
EXPORT const char *sdrob_libc_setlocale(int category, const char *name) {
    if (!sdrob_is_isolated())
        return setlocale(category, name);
    // NOLINTNEXTLINE(performance-no-int-to-ptr): it came through a register
    const char *now = (const char *)sdrob_current_service(SERVICE_LOCALE_NAME, category, NULL, 0);
    if (!now || !name)
        return now;
    return strcmp(now, strcmp(name, "POSIX") == 0 ? "C" : name) == 0 ? now : NULL;
}

static char *grouping(nl_item item) {
    char *sizes = nl_langinfo(item);
    return *sizes == '\177' || *sizes == '\377' ? "" : sizes;
}

static char number(nl_item item) {
    return (char)(*nl_langinfo(item) == '\377' ? CHAR_MAX : *nl_langinfo(item));
}

/* Parsers call this for each number, so it is filled in only when the locale has changed. */
EXPORT struct lconv *sdrob_libc_localeconv(void) {
    if (!sdrob_is_isolated())
        return localeconv();
    struct lconv *to = &sdrob_statics()->conventions;
    if (to->decimal_point == nl_langinfo(RADIXCHAR) &&
        to->currency_symbol == nl_langinfo(CURRENCY_SYMBOL))
        return to;
    *to = (struct lconv){
        .decimal_point = nl_langinfo(RADIXCHAR),
        .thousands_sep = nl_langinfo(THOUSEP),
        .grouping = grouping(GROUPING),
        .int_curr_symbol = nl_langinfo(INT_CURR_SYMBOL),
        .currency_symbol = nl_langinfo(CURRENCY_SYMBOL),
        .mon_decimal_point = nl_langinfo(MON_DECIMAL_POINT),
        .mon_thousands_sep = nl_langinfo(MON_THOUSANDS_SEP),
        .mon_grouping = grouping(MON_GROUPING),
        .positive_sign = nl_langinfo(POSITIVE_SIGN),
        .negative_sign = nl_langinfo(NEGATIVE_SIGN),
        .int_frac_digits = number(INT_FRAC_DIGITS),
        .frac_digits = number(FRAC_DIGITS),
        .p_cs_precedes = number(P_CS_PRECEDES),
        .p_sep_by_space = number(P_SEP_BY_SPACE),
        .n_cs_precedes = number(N_CS_PRECEDES),
        .n_sep_by_space = number(N_SEP_BY_SPACE),
        .p_sign_posn = number(P_SIGN_POSN),
        .n_sign_posn = number(N_SIGN_POSN),
        .int_p_cs_precedes = number(INT_P_CS_PRECEDES),
        .int_p_sep_by_space = number(INT_P_SEP_BY_SPACE),
        .int_n_cs_precedes = number(INT_N_CS_PRECEDES),
        .int_n_sep_by_space = number(INT_N_SEP_BY_SPACE),
        .int_p_sign_posn = number(INT_P_SIGN_POSN),
        .int_n_sign_posn = number(INT_N_SIGN_POSN),
    };
    return to;
}

/* Libraries make locale objects in order to read and write numbers with a point. A domain can have
 * one such object, which is C in every category and is never freed. */
EXPORT locale_t sdrob_libc_newlocale(int categories, const char *name, locale_t base) {
    if (!sdrob_is_isolated())
        return newlocale(categories, name, base);
    if (name && (strcmp(name, "C") == 0 || strcmp(name, "POSIX") == 0))
        return sdrob_c_locale();
    errno = name ? ENOENT : EINVAL;
    return (locale_t)0;
}

EXPORT locale_t sdrob_libc_duplocale(locale_t locale) {
    return sdrob_is_isolated() ? sdrob_c_locale() : duplocale(locale);
}

EXPORT void sdrob_libc_freelocale(locale_t locale) {
    if (!sdrob_is_isolated())
        freelocale(locale);
}

/* Where the decimal point stays the same there is nothing to do. Otherwise libc's rolls back. */
EXPORT locale_t sdrob_libc_uselocale(locale_t locale) {
    if (sdrob_is_isolated() &&
        (locale == (locale_t)0 || locale == LC_GLOBAL_LOCALE ||
         strcmp(nl_langinfo_l(RADIXCHAR, locale), nl_langinfo(RADIXCHAR)) == 0))
        return LC_GLOBAL_LOCALE;
    return uselocale(locale);
}
