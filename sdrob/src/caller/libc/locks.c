/* Locks in memory that the domain may write. libc's functions write nothing but the lock, unless it
 * is a robust or a priority mutex. A rollback unlocks none of them. */
#include "wrap.h"

#include <pthread.h>
#include <threads.h>

/* The low two bits are the type, and those from 128 up are for sharing and elision. */
#define ROBUST_OR_PRIORITY 0x7c

static void require_plain(const void *mutex, const void *frame) {
    if (!has_window())
        return;
    sdrob_require_writable(mutex, sizeof(pthread_mutex_t), frame);
    if (((const pthread_mutex_t *)mutex)->__data.__kind & ROBUST_OR_PRIORITY)
        fail_in_caller(SDROB_CAUSE_STORE, mutex, frame, "a robust, priority or destroyed mutex");
}

#define ON_MUTEX(name, type)                                                                       \
    EXPORT int sdrob_libc_##name(type *mutex) {                                                    \
        require_plain(mutex, FRAME);                                                               \
        return name(mutex);                                                                        \
    }
ON_MUTEX(pthread_mutex_lock, pthread_mutex_t)
ON_MUTEX(pthread_mutex_trylock, pthread_mutex_t)
ON_MUTEX(pthread_mutex_unlock, pthread_mutex_t)
ON_MUTEX(mtx_lock, mtx_t)
ON_MUTEX(mtx_trylock, mtx_t)
ON_MUTEX(mtx_unlock, mtx_t)

#define ON(name, type) WRITES(int, name, (type * lock), (lock), (void *)lock, sizeof(type))
#define SETS(name, type, argument)                                                                 \
    WRITES(int, name, (type * lock, argument how), (lock, how), (void *)lock, sizeof(type))
SETS(pthread_mutex_init, pthread_mutex_t, const pthread_mutexattr_t *)
ON(pthread_mutex_destroy, pthread_mutex_t)
ON(pthread_mutexattr_init, pthread_mutexattr_t)
ON(pthread_mutexattr_destroy, pthread_mutexattr_t)
SETS(pthread_mutexattr_settype, pthread_mutexattr_t, int)
SETS(pthread_rwlock_init, pthread_rwlock_t, const pthread_rwlockattr_t *)
ON(pthread_rwlock_destroy, pthread_rwlock_t)
ON(pthread_rwlock_rdlock, pthread_rwlock_t)
ON(pthread_rwlock_wrlock, pthread_rwlock_t)
ON(pthread_rwlock_tryrdlock, pthread_rwlock_t)
ON(pthread_rwlock_trywrlock, pthread_rwlock_t)
ON(pthread_rwlock_unlock, pthread_rwlock_t)
SETS(pthread_spin_init, pthread_spinlock_t, int)
ON(pthread_spin_destroy, pthread_spinlock_t)
ON(pthread_spin_lock, pthread_spinlock_t)
ON(pthread_spin_trylock, pthread_spinlock_t)
ON(pthread_spin_unlock, pthread_spinlock_t)
SETS(pthread_cond_init, pthread_cond_t, const pthread_condattr_t *)
ON(pthread_cond_destroy, pthread_cond_t)
ON(pthread_cond_signal, pthread_cond_t)
ON(pthread_cond_broadcast, pthread_cond_t)
ON(pthread_condattr_init, pthread_condattr_t)
ON(pthread_condattr_destroy, pthread_condattr_t)
ON(pthread_rwlockattr_init, pthread_rwlockattr_t)
ON(pthread_rwlockattr_destroy, pthread_rwlockattr_t)
ON(cnd_init, cnd_t)
ON(cnd_signal, cnd_t)
ON(cnd_broadcast, cnd_t)
SETS(mtx_init, mtx_t, int)

EXPORT void sdrob_libc_mtx_destroy(mtx_t *mutex) {
    sdrob_require_writable(mutex, sizeof *mutex, FRAME);
    mtx_destroy(mutex);
}
