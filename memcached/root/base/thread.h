#ifndef BASE_THREAD_H
#define BASE_THREAD_H

#include <pthread.h>

/* Starts one of our own threads, which need little stack. Gives 0 or an errno. */
int try_thread(pthread_t *thread, const char *name, void *(*body)(void *));

/* The same for one that runs until the process ends. An error fails the start. */
void start_thread(const char *name, void *(*body)(void *));

#endif
