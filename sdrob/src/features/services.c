#include "features/services.h"

#include <errno.h>
#include <fcntl.h>
#include <locale.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>
#include <wchar.h>

#include "base/services.h"
#include "base/settings.h"
#include "features/cleanup.h"
#include "monitor/rollback.h"

static long local_time(time_t seconds, void *to) {
    struct tm time = {0};
    bool fits = localtime_r(&seconds, &time) != NULL;
    memcpy(to, &time, sizeof time);
    return fits;
}

static long make_time(void *both_ways) {
    struct tm time;
    memcpy(&time, both_ways, sizeof time);
    time_t seconds = mktime(&time);
    memcpy(both_ways, &time, sizeof time);
    return seconds;
}

/* The converter of the character set, and the eras and digits of dates. */
static long load_locale(void) {
    char text[256];
    mbrlen("", 1, &(mbstate_t){0});
    const char *volatile format = "%EY%Od"; /* hidden from the compiler's checks */
    return (long)strftime(text, sizeof text, format, &(struct tm){.tm_mday = 1});
}

static void close_descriptor(void *descriptor) {
    close((int)(long)descriptor);
}

/* In strict mode a domain may not close a descriptor, so it cannot have root do so either. */
static long close_on_rollback(int descriptor, bool wanted) {
    int udi = rob_self.current->domain->udi;
    rob_cleanup_remove(udi, close_descriptor, as_pointer(descriptor));
    if (!wanted || rob_settings[SDROB_SET_STRICT] || fcntl(descriptor, F_GETFD) < 0)
        return 0;
    return rob_cleanup_add(udi, close_descriptor, as_pointer(descriptor));
}

static long serve(long service, long value, void *data, size_t size) {
    switch (service) {
    case SERVICE_WRITE:
        return (long)fwrite(data, 1, size, value == 1 ? stdout : stderr);
    case SERVICE_FLUSH:
        return fflush(value == 1 ? stdout : stderr);
    case SERVICE_RANDOM:
        return getentropy(data, size);
    case SERVICE_CLOCK:
        return clock();
    case SERVICE_LOCAL_TIME:
        return size == sizeof(struct tm) && local_time(value, data);
    case SERVICE_MAKE_TIME:
        return size == sizeof(struct tm) ? make_time(data) : -1;
    case SERVICE_READ_ZONE:
        tzset();
        return 0;
    case SERVICE_LOCALE_NAME:
        return (long)setlocale((int)value, NULL);
    case SERVICE_LOAD_LOCALE:
        return load_locale();
    case SERVICE_CLOSE_ON_ROLLBACK:
    case SERVICE_KEEP_ON_ROLLBACK:
        return close_on_rollback((int)value, service == SERVICE_CLOSE_ON_ROLLBACK);
    default:
        rob_roll_back_caller(SDROB_CAUSE_CONTROL_FLOW, "unknown request to the monitor");
    }
}

long rob_serve_libc(long service, long value, void *data, size_t size) {
    const struct context *caller = rob_self.current;
    if (size > SERVICE_CHUNK || (size != 0 && !region_holds(caller->stack, data, size)))
        rob_roll_back_caller(SDROB_CAUSE_STORE, "a request for libc outside the domain's stack");
    int saved_errno = errno;
    errno = 0;
    long result = serve(service, value, data, size);
    int failure = errno;
    errno = saved_errno;
    /* libc may set errno on the way to a success. */
    bool failed = service == SERVICE_WRITE ? (size_t)result < size
                                           : result == (service == SERVICE_LOCAL_TIME ? 0 : -1);
    if (failed && failure != 0)
        *caller->checks.errno_slot = failure;
    return result;
}
