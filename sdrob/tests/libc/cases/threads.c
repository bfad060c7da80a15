#include "../cases.h"

#include <pthread.h>
#include <threads.h>

SAME(private_locks) {
    pthread_mutex_t plain = PTHREAD_MUTEX_INITIALIZER, recursive;
    pthread_mutexattr_t attributes;
    pthread_rwlock_t shared = PTHREAD_RWLOCK_INITIALIZER;
    pthread_cond_t condition;
    mtx_t standard;
    SAY_RESULT(pthread_mutex_lock(&plain));
    SAY_RESULT(pthread_mutex_trylock(&plain));
    SAY_RESULT(pthread_mutex_unlock(&plain));
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_RECURSIVE);
    SAY_RESULT(pthread_mutex_init(&recursive, &attributes));
    for (int i = 0; i < 5; i++)
        SAY_RESULT(i < 2 ? pthread_mutex_lock(&recursive) : pthread_mutex_unlock(&recursive));
    SAY_RESULT(pthread_mutex_destroy(&recursive));
    SAY_RESULT(pthread_rwlock_rdlock(&shared));
    SAY_RESULT(pthread_rwlock_trywrlock(&shared));
    SAY_RESULT(pthread_rwlock_unlock(&shared));
    SAY_RESULT(pthread_cond_init(&condition, NULL));
    SAY_RESULT(pthread_cond_broadcast(&condition));
    SAY_RESULT(pthread_cond_destroy(&condition));
    SAY_RESULT(mtx_init(&standard, mtx_plain));
    SAY_RESULT(mtx_lock(&standard));
    SAY_RESULT(mtx_trylock(&standard));
}

static void announce(void) {
    fputs("once\n", stderr);
}

SAME(once_and_keys) {
    pthread_once_t once = PTHREAD_ONCE_INIT;
    /* NOLINTBEGIN(clang-analyzer-unix.API): a domain cannot write a static one */
    SAY_RESULT(pthread_once(&once, announce));
    SAY_RESULT(pthread_once(&once, announce));
    /* NOLINTEND(clang-analyzer-unix.API) */
    for (int i = 0; i < 200; i++) {
        pthread_key_t a, b;
        SAY_RESULT(pthread_key_create(&a, NULL) + pthread_key_create(&b, NULL));
        SAY_RESULT(pthread_setspecific(a, "a"));
        SAY("%s %p", (char *)pthread_getspecific(a), pthread_getspecific(b));
        SAY_RESULT(pthread_key_delete(a) + pthread_key_delete(b));
    }
}

STRAYS(pthread_mutex_lock, pthread_mutex_lock(victim));
STRAYS(pthread_rwlock_wrlock, pthread_rwlock_wrlock(victim));
STRAYS(pthread_once, pthread_once(victim, announce));
STRAYS(pthread_key_create, pthread_key_create(victim, NULL));
/* libc would link it into the thread's list, through pointers that the domain controls. */
STRAYS(robust_mutex, pthread_mutex_lock(&(pthread_mutex_t){.__data.__kind = 16}));
