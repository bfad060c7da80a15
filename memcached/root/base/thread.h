#ifndef BASE_THREAD_H
#define BASE_THREAD_H

/* Starts one of our own threads, which runs until the process ends, or fails the start. */
void start_thread(const char *name, void *(*body)(void *));

#endif
