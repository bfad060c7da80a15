/* System calls. Whether a domain may make them at all is strict mode's matter. */
#include "primitives.h"
#include "wrap.h"

#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

/* As WRITES, for libc's cancellation points. They write to the thread's descriptor in root, so a
 * domain makes the system call itself, with the arguments that follow `size`. */
#define WAITS(type, name, parameters, arguments, target, size, ...)                                \
    EXPORT type sdrob_libc_##name parameters {                                                     \
        if (!in_domain())                                                                          \
            return name arguments;                                                                 \
        require_if_given(target, size, FRAME);                                                     \
        int saved = borrow_errno();                                                                \
        long result = syscall(__VA_ARGS__);                                                        \
        return_errno(saved);                                                                       \
        return (type)result;                                                                       \
    }

WAITS(ssize_t, read, (int file, void *to, size_t size), (file, to, size), to, size, SYS_read, file,
      to, size)
WAITS(ssize_t, pread, (int file, void *to, size_t size, off_t at), (file, to, size, at), to, size,
      SYS_pread64, file, to, size, at)
WAITS(ssize_t, write, (int file, const void *from, size_t size), (file, from, size), NULL, 0,
      SYS_write, file, from, size)
WAITS(ssize_t, pwrite, (int file, const void *from, size_t size, off_t at), (file, from, size, at),
      NULL, 0, SYS_pwrite64, file, from, size, at)
/* The mode is optional, but both processors pass it where they would pass a fixed argument. */
WAITS(int, open, (const char *path, int flags, mode_t mode), (path, flags, mode), NULL, 0,
      SYS_openat, AT_FDCWD, path, flags, mode)
WAITS(int, close, (int file), (file), NULL, 0, SYS_close, file)
WAITS(int, fsync, (int file), (file), NULL, 0, SYS_fsync, file)
WAITS(int, fdatasync, (int file), (file), NULL, 0, SYS_fdatasync, file)
WAITS(int, nanosleep, (const struct timespec *span, struct timespec *left), (span, left), left,
      sizeof *left, SYS_nanosleep, span, left)

/* How much a command writes through its argument. An unknown one could write anything. */
static size_t written_by(int command) {
    switch (command) {
    case F_GETLK:
    case F_OFD_GETLK:
        return sizeof(struct flock);
    case F_DUPFD:
    case F_DUPFD_CLOEXEC:
    case F_GETFD:
    case F_SETFD:
    case F_GETFL:
    case F_SETFL:
    case F_SETLK:
    case F_SETLKW:
    case F_OFD_SETLK:
    case F_OFD_SETLKW:
        return 0;
    default:
        return SIZE_MAX;
    }
}

WAITS(int, fcntl, (int file, int command, void *argument), (file, command, argument), argument,
      written_by(command), SYS_fcntl, file, command, argument)

WRITES(int, stat, (const char *path, struct stat *to), (path, to), to, sizeof *to)
WRITES(int, lstat, (const char *path, struct stat *to), (path, to), to, sizeof *to)
WRITES(int, fstat, (int file, struct stat *to), (file, to), to, sizeof *to)
WRITES(ssize_t, readlink, (const char *path, char *to, size_t size), (path, to, size), to, size)
SETS_ERRNO(off_t, lseek, (int file, off_t offset, int origin), (file, offset, origin))
SETS_ERRNO(int, ftruncate, (int file, off_t size), (file, size))
SETS_ERRNO(int, access, (const char *path, int mode), (path, mode))
SETS_ERRNO(int, unlink, (const char *path), (path))
SETS_ERRNO(int, remove, (const char *path), (path))
SETS_ERRNO(int, rename, (const char *from, const char *to), (from, to))
SETS_ERRNO(int, dup, (int file), (file))
SETS_ERRNO(int, fileno, (FILE * stream), (stream))
WRITES(int, sched_getaffinity, (pid_t id, size_t size, cpu_set_t *to), (id, size, to), to, size)
SETS_ERRNO(int, mkdir, (const char *path, mode_t mode), (path, mode))
SETS_ERRNO(int, rmdir, (const char *path), (path))
SETS_ERRNO(int, fchmod, (int file, mode_t mode), (file, mode))
SETS_ERRNO(int, fchown, (int file, uid_t user, gid_t group), (file, user, group))
SETS_ERRNO(int, isatty, (int file), (file))
SETS_ERRNO(long, sysconf, (int name), (name))

/* libc's getcwd may allocate. */
long sdrob_getcwd(char *to, size_t size) {
    sdrob_require_writable(to, size, FRAME);
    return cpu_syscall(SYS_getcwd, (long)to, (long)size, 0);
}

ALIAS(pread64, pread);
ALIAS(pwrite64, pwrite);
ALIAS(open64, open);
ALIAS(fcntl64, fcntl);
ALIAS(stat64, stat);
ALIAS(lstat64, lstat);
ALIAS(fstat64, fstat);
ALIAS(lseek64, lseek);
ALIAS(ftruncate64, ftruncate);

WRITES(time_t, time, (time_t *to), (to), to, sizeof *to)
WRITES(int, clock_gettime, (clockid_t id, struct timespec *to), (id, to), to, sizeof *to)
WRITES(int, clock_getres, (clockid_t id, struct timespec *to), (id, to), to, sizeof *to)
WRITES(int, timespec_get, (struct timespec * to, int base), (to, base), to, sizeof *to)

EXPORT int sdrob_libc_gettimeofday(struct timeval *now, struct timezone *zone) {
    require_if_given(now, sizeof *now, FRAME);
    require_if_given(zone, sizeof *zone, FRAME);
    return gettimeofday(now, zone);
}
