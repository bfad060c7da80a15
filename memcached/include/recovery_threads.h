/* Every thread needs a signal stack, for recovery from an overflow of its own. */
#ifndef RECOVERY_THREADS_H
#define RECOVERY_THREADS_H

#include <pthread.h>

int recovery_thread_create(pthread_t *thread, const pthread_attr_t *attributes,
                           void *(*body)(void *), void *argument);
#define pthread_create recovery_thread_create

#endif
