/* System calls that fill a buffer. Whether a domain may make them at all is strict mode's matter.
 */
#include "wrap.h"

#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

/* libc's versions are cancellation points, which write to the thread's descriptor in root. */
static long call_in_domain(long number, long a, long b, long c) {
    long result = cpu_syscall(number, a, b, c);
    if (result >= 0)
        return result;
    set_errno((int)-result);
    return -1;
}

EXPORT ssize_t sdrob_libc_read(int descriptor, void *buffer, size_t size) {
    sdrob_require_writable(buffer, size, FRAME);
    if (!in_domain())
        return read(descriptor, buffer, size);
    return call_in_domain(SYS_read, descriptor, (long)buffer, (long)size);
}

EXPORT ssize_t sdrob_libc___read_chk(int descriptor, void *buffer, size_t size, size_t room) {
    sdrob_require_room(buffer, size, room, FRAME);
    sdrob_require_writable(buffer, size, FRAME);
    return sdrob_libc_read(descriptor, buffer, size);
}

EXPORT ssize_t sdrob_libc_write(int descriptor, const void *buffer, size_t size) {
    if (!in_domain())
        return write(descriptor, buffer, size);
    return call_in_domain(SYS_write, descriptor, (long)buffer, (long)size);
}

EXPORT time_t sdrob_libc_time(time_t *now) {
    require_if_given(now, sizeof *now, FRAME);
    return time(now);
}

EXPORT int sdrob_libc_clock_gettime(clockid_t clock, struct timespec *now) {
    sdrob_require_writable(now, sizeof *now, FRAME);
    int saved = borrow_errno();
    int result = clock_gettime(clock, now);
    return_errno(saved);
    return result;
}

EXPORT int sdrob_libc_gettimeofday(struct timeval *now, struct timezone *zone) {
    require_if_given(now, sizeof *now, FRAME);
    require_if_given(zone, sizeof *zone, FRAME);
    return gettimeofday(now, zone);
}

EXPORT int sdrob_libc_nanosleep(const struct timespec *duration, struct timespec *remaining) {
    require_if_given(remaining, sizeof *remaining, FRAME);
    if (!in_domain())
        return nanosleep(duration, remaining);
    return (int)call_in_domain(SYS_nanosleep, (long)duration, (long)remaining, 0);
}
