/* What recovery needs of every thread, and knows of the main thread and the workers. */
#ifndef THREADS_H
#define THREADS_H

#include <stdatomic.h>

#include "memcached.h"

/* Written by its own thread alone. */
struct pulse {
    _Atomic uint64_t beats; /* rises with each turn of the loop, and with progress in an event */
    _Atomic bool in_event;
    _Atomic bool in_domain; /* the event is one that the time limit watches */
    _Atomic bool drained;
    bool heard_client;
    conn *conn;                      /* the event's, until it closes */
    const struct sockaddr_in6 *peer; /* the event's client, if it is on TCP */
    pthread_t thread;
    pid_t id;
    LIBEVENT_THREAD *worker; /* NULL on the main thread */
};
extern __thread struct pulse own_pulse __attribute__((tls_model("initial-exec")));

static inline void pulse_beat(void) {
    uint64_t beats = atomic_load_explicit(&own_pulse.beats, memory_order_relaxed);
    atomic_store_explicit(&own_pulse.beats, beats + 1, memory_order_relaxed);
}

/* On the main thread, before any other starts. From now on every thread has a signal stack. */
void threads_start(void);
void threads_add_worker(LIBEVENT_THREAD *worker);

/* The main thread's, then the workers'. NULL past the last, and before a worker has started. */
struct pulse *threads_pulse(int index);

/* Makes a worker's loop turn. */
void threads_poke(const struct pulse *pulse);

#endif
