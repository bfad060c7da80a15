#include "root/base/thread.h"

#include <string.h>

#include "memcached.h"

#include "root/base/fail.h"

/* The default of 8 MiB would count against -k and `ulimit -v`. */
#define STACK_SIZE ((size_t)256 * 1024)

int try_thread(pthread_t *thread, const char *name, void *(*body)(void *)) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    int error = pthread_create(thread, &attributes, body, NULL);
    pthread_attr_destroy(&attributes);
    if (error == 0)
        thread_setname(*thread, name);
    return error;
}

void start_thread(const char *name, void *(*body)(void *)) {
    int error = try_thread(&(pthread_t){0}, name, body);
    if (error != 0)
        fail_to_start("cannot start the thread %s: %s", name, strerror(error));
}
