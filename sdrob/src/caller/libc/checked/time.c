/* Calendars. libc takes its lock on the time zone even for UTC, so a domain computes that itself,
 * and asks root for local time. */
#include "checked.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    DAY = 24 * 60 * 60,
    DAYS_IN_400_YEARS = 146097,
    THURSDAY = 4,
    ASCTIME_SIZE = 26,
};

static long floor_divide(long value, long divisor) {
    return value / divisor - (value % divisor < 0);
}

static long floor_modulo(long value, long divisor) {
    return (value % divisor + divisor) % divisor;
}

static long leap_years_before(long year) {
    return floor_divide(year - 1, 4) - floor_divide(year - 1, 100) + floor_divide(year - 1, 400);
}

/* From the start of 1970 to the start of that month, which is 0 to 11. */
static long days_before(long year, long month) {
    static const short starts[] = {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334};
    return (year - 1970) * 365 + leap_years_before(year + (month > 1)) - leap_years_before(1970) +
           starts[month];
}

EXPORT struct tm *sdrob_libc_gmtime_r(const time_t *time, struct tm *to) {
    if (!sdrob_is_isolated())
        return gmtime_r(time, to);
    long days = floor_divide(*time, DAY), seconds = floor_modulo(*time, DAY);
    long year = 1972 + floor_divide(days * 400, DAYS_IN_400_YEARS), month = 11;
    while (days_before(year, 0) > days)
        year--;
    while (days_before(year, month) > days)
        month--;
    if (year - 1900 != (int)(year - 1900)) {
        errno = EOVERFLOW;
        return NULL;
    }
    *to = (struct tm){.tm_sec = (int)(seconds % 60),
                      .tm_min = (int)(seconds / 60 % 60),
                      .tm_hour = (int)(seconds / 3600),
                      .tm_mday = (int)(days - days_before(year, month)) + 1,
                      .tm_mon = (int)month,
                      .tm_year = (int)(year - 1900),
                      .tm_wday = (int)floor_modulo(days + THURSDAY, 7),
                      .tm_yday = (int)(days - days_before(year, 0)),
                      .tm_zone = "GMT"};
    return to;
}

EXPORT time_t sdrob_libc_timegm(struct tm *time) {
    if (!sdrob_is_isolated())
        return timegm(time);
    long year = 1900L + time->tm_year + floor_divide(time->tm_mon, 12);
    long days = days_before(year, floor_modulo(time->tm_mon, 12)) + time->tm_mday - 1;
    time_t seconds = days * DAY + time->tm_hour * 3600L + time->tm_min * 60L + time->tm_sec;
    return sdrob_libc_gmtime_r(&seconds, time) ? seconds : -1;
}

EXPORT struct tm *sdrob_libc_localtime_r(const time_t *time, struct tm *to) {
    if (!sdrob_is_isolated())
        return localtime_r(time, to);
    struct tm own;
    if (!sdrob_current_service(SERVICE_LOCAL_TIME, *time, &own, sizeof own))
        return NULL;
    *to = own;
    return to;
}

EXPORT time_t sdrob_libc_mktime(struct tm *time) {
    if (!sdrob_is_isolated())
        return mktime(time);
    struct tm own = *time;
    time_t seconds = sdrob_current_service(SERVICE_MAKE_TIME, 0, &own, sizeof own);
    *time = own;
    return seconds;
}

EXPORT void sdrob_libc_tzset(void) {
    if (sdrob_is_isolated())
        sdrob_current_service(SERVICE_READ_ZONE, 0, NULL, 0);
    else
        tzset();
}

EXPORT struct tm *sdrob_libc_gmtime(const time_t *time) {
    return sdrob_is_isolated() ? sdrob_libc_gmtime_r(time, &sdrob_statics()->time) : gmtime(time);
}

EXPORT struct tm *sdrob_libc_localtime(const time_t *time) {
    if (!sdrob_is_isolated())
        return localtime(time);
    sdrob_libc_tzset();
    return sdrob_libc_localtime_r(time, &sdrob_statics()->time);
}

static const char *name_in(const char *names, int index) {
    return index >= 0 && (size_t)index < strlen(names) / 3 ? names + 3 * index : "???";
}

static char *spell(const struct tm *time, char *to, size_t size) {
    if (!time) {
        errno = EINVAL;
        return NULL;
    }
    int length =
        snprintf(to, size, "%.3s %.3s%3d %.2d:%.2d:%.2d %ld\n",
                 name_in("SunMonTueWedThuFriSat", time->tm_wday),
                 name_in("JanFebMarAprMayJunJulAugSepOctNovDec", time->tm_mon), time->tm_mday,
                 time->tm_hour, time->tm_min, time->tm_sec, 1900L + time->tm_year);
    if ((size_t)length < size)
        return to;
    errno = EOVERFLOW;
    return NULL;
}

EXPORT char *sdrob_libc_asctime_r(const struct tm *time, char *to) {
    return in_domain() ? spell(time, to, ASCTIME_SIZE) : asctime_r(time, to);
}

EXPORT char *sdrob_libc_asctime(const struct tm *time) {
    if (!sdrob_is_isolated())
        return asctime(time);
    struct statics *statics = sdrob_statics();
    return spell(time, statics->time_text, sizeof statics->time_text);
}

EXPORT char *sdrob_libc_ctime_r(const time_t *time, char *to) {
    return sdrob_libc_asctime_r(sdrob_libc_localtime_r(time, &(struct tm){0}), to);
}

EXPORT char *sdrob_libc_ctime(const time_t *time) {
    return sdrob_libc_asctime(sdrob_libc_localtime(time));
}

/* Finds %s, with which libc would take the lock on the time zone. */
static const char *find_seconds(const char *format) {
    for (const char *at = format; (at = strchr(at, '%')) && at[1]; at += 2)
        if (at[1] == 's')
            return at;
    return NULL;
}

static size_t format_time(char *to, size_t size, const char *format, const struct tm *time) {
    const char *found = find_seconds(format);
    if (!found)
        return sdrob_format_time(to, size, format, time);
    char *replaced;
    struct tm copy = *time;
    if (asprintf(&replaced, "%.*s%ld%s", (int)(found - format), format, sdrob_libc_mktime(&copy),
                 found + 2) < 0)
        return 0;
    size_t length = format_time(to, size, replaced, time);
    free(replaced);
    return length;
}

EXPORT size_t sdrob_libc_strftime(char *to, size_t size, const char *format,
                                  const struct tm *time) {
    if (!sdrob_is_isolated())
        return strftime(to, size, format, time);
    sdrob_load_locale();
    /* Without a zone's name, libc would take the lock to find one. */
    struct tm named = *time;
    if (!named.tm_zone && named.tm_isdst >= 0) {
        sdrob_libc_tzset();
        named.tm_zone = tzname[named.tm_isdst > 0];
    }
    return format_time(to, size, format, &named);
}

EXPORT size_t sdrob_libc_wcsftime(wchar_t *to, size_t size, const wchar_t *format,
                                  const struct tm *time) {
    if (!sdrob_is_isolated())
        return wcsftime(to, size, format, time);
    char *narrow_format = sdrob_narrow(format), *text = reallocarray(NULL, size, MB_CUR_MAX);
    size_t length = 0;
    if (narrow_format && text && size > 0) {
        if (sdrob_libc_strftime(text, size * MB_CUR_MAX, narrow_format, time) == 0)
            *text = '\0';
        length = mbstowcs(to, text, size);
    }
    free(narrow_format);
    free(text);
    return length < size ? length : 0;
}

EXPORT char *sdrob_libc_strptime(const char *text, const char *format, struct tm *to) {
    if (!sdrob_is_isolated())
        return strptime(text, format, to);
    sdrob_load_locale();
    const char *found = find_seconds(format);
    if (!found)
        return sdrob_parse_time(text, format, to);
    char *before = strndup(format, (size_t)(found - format));
    char *rest = before ? sdrob_parse_time(text, before, to) : NULL;
    free(before);
    if (!rest || *rest < '0' || *rest > '9')
        return NULL;
    time_t seconds = strtol(rest, &rest, 10);
    return sdrob_libc_localtime_r(&seconds, to) ? sdrob_libc_strptime(rest, found + 2, to) : NULL;
}

EXPORT clock_t sdrob_libc_clock(void) {
    return sdrob_is_isolated() ? sdrob_current_service(SERVICE_CLOCK, 0, NULL, 0) : clock();
}

EXPORT int sdrob_libc_usleep(useconds_t microseconds) {
    return nanosleep(&(struct timespec){microseconds / 1000000, microseconds % 1000000 * 1000L},
                     NULL);
}

EXPORT unsigned sdrob_libc_sleep(unsigned seconds) {
    struct timespec left = {seconds, 0};
    return nanosleep(&left, &left) == 0 ? 0 : (unsigned)left.tv_sec;
}
