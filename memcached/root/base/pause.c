/* To grow the hash table, upstream takes the crawler's lock and then waits for every worker. A
 * worker that waited for that lock would never arrive, so meanwhile its command is turned away. */
#include "memcached.h"

static pthread_rwlock_t lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;

void pause_begin(void) {
    pthread_rwlock_wrlock(&lock);
}

void pause_end(void) {
    pthread_rwlock_unlock(&lock);
}

bool pause_hold_off(void) {
    return pthread_rwlock_tryrdlock(&lock) == 0;
}

void pause_allow(const bool *held_off) {
    if (*held_off)
        pthread_rwlock_unlock(&lock);
}
