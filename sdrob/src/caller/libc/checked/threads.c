/* One-time initialisation and values of a thread, for which libc writes to the thread's descriptor.
 */
#include "checked.h"

#include <pthread.h>
#include <sched.h>
#include <threads.h>

/* The states of a pthread_once_t. DONE is libc's too, so that what root did is not done again. */
enum {
    UNTOUCHED,
    RUNNING,
    DONE
};

/* A domain's keys follow all that root can have. */
#define FIRST_KEY PTHREAD_KEYS_MAX

EXPORT int sdrob_libc_pthread_once(pthread_once_t *once, void (*function)(void)) {
    if (!sdrob_is_isolated())
        return pthread_once(once, function);
    for (int state; !((state = __atomic_load_n(once, __ATOMIC_ACQUIRE)) & DONE);) {
        if (state != UNTOUCHED) {
            sched_yield();
        } else if (__sync_bool_compare_and_swap(once, UNTOUCHED, RUNNING)) {
            function();
            __atomic_store_n(once, DONE, __ATOMIC_RELEASE);
        }
    }
    return 0;
}

/* The destructor never runs: a domain's values end with its heap. */
EXPORT int sdrob_libc_pthread_key_create(pthread_key_t *key, void (*destructor)(void *)) {
    if (!sdrob_is_isolated())
        return pthread_key_create(key, destructor);
    *key = FIRST_KEY + __atomic_fetch_add(&sdrob_statics()->key_count, 1, __ATOMIC_RELAXED);
    return 0;
}

static struct specific *find(pthread_key_t key, pthread_t thread) {
    struct specific *specifics = sdrob_statics()->specifics;
    for (struct specific *at = specifics; at < specifics + SPECIFICS_MAX; at++)
        if (at->thread == thread && at->key == key)
            return at;
    return NULL;
}

EXPORT int sdrob_libc_pthread_key_delete(pthread_key_t key) {
    if (!sdrob_is_isolated())
        return pthread_key_delete(key);
    struct specific *specifics = sdrob_statics()->specifics;
    for (struct specific *at = specifics; at < specifics + SPECIFICS_MAX; at++)
        if (at->key == key)
            __atomic_store_n(&at->thread, 0, __ATOMIC_RELEASE);
    return 0;
}

/* Until the domain sets a value for one of root's keys, it sees root's. */
EXPORT const void *sdrob_libc_pthread_getspecific(pthread_key_t key) {
    const struct specific *own = sdrob_is_isolated() ? find(key, pthread_self()) : NULL;
    return own ? own->value : sdrob_root_specific(key);
}

EXPORT int sdrob_libc_pthread_setspecific(pthread_key_t key, const void *value) {
    if (!sdrob_is_isolated())
        return pthread_setspecific(key, value);
    struct specific *own = find(key, pthread_self()), *specifics = sdrob_statics()->specifics;
    for (struct specific *at = specifics; !own && at < specifics + SPECIFICS_MAX; at++)
        if (__sync_bool_compare_and_swap(&at->thread, 0, pthread_self()))
            own = at;
    if (!own)
        return ENOMEM;
    own->key = key;
    own->value = value;
    return 0;
}

/* C11's types are POSIX's. */

EXPORT int sdrob_libc_tss_create(tss_t *key, tss_dtor_t destructor) {
    return sdrob_libc_pthread_key_create(key, destructor) == 0 ? thrd_success : thrd_error;
}

EXPORT int sdrob_libc_tss_set(tss_t key, void *value) {
    return sdrob_libc_pthread_setspecific(key, value) == 0 ? thrd_success : thrd_error;
}

ALIAS(call_once, pthread_once);
ALIAS(tss_delete, pthread_key_delete);
ALIAS(tss_get, pthread_getspecific);
