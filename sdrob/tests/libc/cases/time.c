#include "../cases.h"

#include <stdlib.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>
#include <wchar.h>

static const time_t moments[] = {
    0,          -1,          951782400,    951868799,  1000000000,        1711846800,
    4107542400, -2208988801, -62167219201, 1735689599, 67767976233532799, 1L << 62};
#define MOMENTS (sizeof moments / sizeof *moments)

static void say_time(char *transcript, const struct tm *time) {
    if (!time)
        SAY("none, errno %d", errno);
    else
        SAY("%d-%d-%d %d:%d:%d %d %d %d %ld %s", time->tm_year, time->tm_mon, time->tm_mday,
            time->tm_hour, time->tm_min, time->tm_sec, time->tm_wday, time->tm_yday, time->tm_isdst,
            time->tm_gmtoff, time->tm_zone ?: "");
}

SAME(universal_time) {
    struct tm time;
    for (size_t i = 0; i < MOMENTS; i++) {
        say_time(transcript, gmtime_r(&moments[i], &time));
        say_time(transcript, gmtime(&moments[i]));
    }
    for (time_t moment = -40000000000; moment < 40000000000; moment += 299999993) {
        say_time(transcript, gmtime_r(&moment, &time));
        time.tm_mon -= (int)(moment % 40);
        time.tm_mday += (int)(moment % 100);
        SAY("%ld", timegm(&time));
    }
}

SAME(local_time) {
    struct tm time;
    char text[26];
    tzset();
    for (size_t i = 0; i < MOMENTS - 2; i++) {
        say_time(transcript, localtime(&moments[i]));
        say_time(transcript, localtime_r(&moments[i], &time));
        SAY("%s%s", ctime(&moments[i]), asctime_r(&time, text));
        SAY("%s", ctime_r(&moments[i], text));
        time.tm_mday += 45;
        time.tm_isdst = -1;
        SAY("%ld", mktime(&time));
        say_time(transcript, &time);
    }
    say_time(transcript, localtime_r(&moments[MOMENTS - 1], &time));
}

SAME(time_as_text) {
    char text[256];
    wchar_t wide[64];
    struct tm time, bare = {.tm_year = 100, .tm_mday = 1};
    localtime_r(&moments[4], &time);
    const char *format = OPAQUE(&"%c|%F %T %z %Z|%a %B %j %U %G-%V|%s %%s %s|%Ey %Od %-d"[0]);
    SAY("%zu %s", strftime(text, sizeof text, format, &time), text);
    SAY("%zu %s", strftime(text, sizeof text, format, &bare), text);
    SAY("%zu", strftime(text, 4, "%F", &time));
    SAY("%zu", wcsftime(wide, 64, L"%F %H", &bare));
    SAY("%d", wcscmp(wide, L"2000-01-01 00"));
    SAY("%zu", wcsftime(wide, 10, L"%F", &bare));
    SAY("%s", strptime("2024-02-29 23:59:01 rest", "%F %T", &bare));
    say_time(transcript, &bare);
    SAY("%s", strptime("at 1000000000!?", "at %s!", &bare));
    say_time(transcript, &bare);
    SAY("%d", strptime("never", "%Y", &bare) == NULL);
}

SAME(clocks) {
    struct timespec now;
    struct timeval coarse;
    SAY("%d %d", clock() > 0, difftime(time(NULL), 1e9) > 0);
    SAY_RESULT(timespec_get(&now, TIME_UTC));
    SAY_RESULT(clock_getres(CLOCK_MONOTONIC, &now));
    SAY_RESULT(clock_gettime(OPAQUE(12345), &now));
    SAY_RESULT(gettimeofday(&coarse, NULL));
    SAY_RESULT(usleep(1) + (int)sleep(0));
}

STRAYS(gmtime_r, gmtime_r(&moments[4], victim));
STRAYS(localtime_r, localtime_r(&moments[4], victim));
STRAYS(mktime, mktime(victim));
STRAYS(ctime_r, ctime_r(&moments[4], victim));
STRAYS(strftime, strftime(victim, 64, "%Y", gmtime(&moments[4])));
STRAYS(strptime, strptime("2001", "%Y", victim));
