/* Threads whose whole body is a domain, restarted after each rollback. */
#include <semaphore.h>
#include <stdlib.h>

#include "base/state.h"

struct sdrob_thread {
    pthread_t thread;
    int udi;
    int options;
    long (*body)(void *);
    int (*prepare)(int udi, void *arg);
    void *arg;
    sem_t created;
    int creation;
    int outcome;
    long value;
};

static int run_until_done(struct sdrob_thread *thread) {
    for (;;) {
        int result = thread->prepare != NULL ? thread->prepare(thread->udi, thread->arg) : SDROB_OK;
        if (result != SDROB_OK)
            return result;
        result = sdrob_run(thread->udi, thread->body, thread->arg, &thread->value);
        if (result <= 0)
            return result;
    }
}

/* The domain ends with the thread. */
static void *supervise(void *argument) {
    struct sdrob_thread *thread = argument;
    thread->creation = sdrob_create(thread->udi, thread->options | SDROB_NO_TIME_LIMIT);
    sem_post(&thread->created);
    if (thread->creation == SDROB_OK)
        thread->outcome = run_until_done(thread);
    return NULL;
}

int sdrob_thread_create(struct sdrob_thread **handle, int udi, int options, long (*body)(void *),
                        int (*prepare)(int udi, void *arg), void *arg) {
    if (rob_self.in_domain)
        return SDROB_ERR_PERMISSION;
    if (handle == NULL || body == NULL)
        return SDROB_ERR_INVALID;
    if (options & SDROB_DATA_DOMAIN)
        return SDROB_ERR_WRONG_KIND;
    int result = sdrob_start();
    if (result != SDROB_OK)
        return result;
    struct sdrob_thread *thread = malloc(sizeof *thread);
    if (thread == NULL)
        return SDROB_ERR_NO_MEMORY;
    *thread = (struct sdrob_thread){
        .udi = udi, .options = options, .body = body, .prepare = prepare, .arg = arg};
    sem_init(&thread->created, 0, 0);
    if (pthread_create(&thread->thread, NULL, supervise, thread) != 0) {
        free(thread);
        return SDROB_ERR_NO_MEMORY;
    }
    while (sem_wait(&thread->created) != 0) {
    }
    result = thread->creation;
    if (result == SDROB_OK)
        *handle = thread;
    else
        sdrob_thread_join(thread, NULL);
    return result;
}

int sdrob_thread_join(struct sdrob_thread *thread, long *result) {
    if (rob_self.in_domain)
        return SDROB_ERR_PERMISSION;
    if (thread == NULL || pthread_join(thread->thread, NULL) != 0)
        return SDROB_ERR_INVALID;
    int outcome = thread->outcome;
    if (outcome == SDROB_OK && result != NULL)
        *result = thread->value;
    sem_destroy(&thread->created);
    free(thread);
    return outcome;
}
