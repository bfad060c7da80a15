/* What root does for a domain's libc, because it needs libc's locks or a system call. */
#ifndef SDROB_SERVICES_H
#define SDROB_SERVICES_H

#include <stddef.h>

#define SERVICE_CHUNK 4096

/* `data` is `size` bytes of the domain's stack, at most a chunk. */
enum sdrob_service {
    SERVICE_WRITE,             /* data to stdout if `value` is 1, or else to stderr */
    SERVICE_FLUSH,             /* the same streams */
    SERVICE_RANDOM,            /* getentropy */
    SERVICE_CLOCK,             /* returns clock() */
    SERVICE_LOCAL_TIME,        /* the time `value`, into the struct tm at data */
    SERVICE_MAKE_TIME,         /* mktime of the struct tm at data */
    SERVICE_READ_ZONE,         /* tzset */
    SERVICE_LOCALE_NAME,       /* returns setlocale(value, NULL) */
    SERVICE_LOAD_LOCALE,       /* makes libc load what it otherwise would on first use */
    SERVICE_CLOSE_ON_ROLLBACK, /* the descriptor `value` */
    SERVICE_KEEP_ON_ROLLBACK,  /* undoes that */
};

/* Only in a domain. Returns the result of libc's function, and puts a failure in the domain's
 * errno. */
long sdrob_current_service(enum sdrob_service service, long value, void *data, size_t size);

#endif
