/* Preloaded into the product, this stands for a bug outside the domain: at a call of libc that the
 * test names, on a thread that it names, it goes wrong. saboteur.py writes the orders. */
#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <linux/futex.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static struct orders {
    _Atomic int times;
    char call[32], thread[16], deed[16];
} *orders;

/* The child that rehearses an upgrade is left alone. */
static __attribute__((constructor)) void map_orders(void) {
    const char *start = getenv("SDROB_HANDOVER_ARRIVAL");
    if (start != NULL && *start == 'p')
        return;
    const char *path = getenv("SABOTEUR_ORDERS");
    int fd = path != NULL ? open(path, O_RDWR) : -1;
    if (fd < 0)
        abort();
    orders = mmap(NULL, sizeof(*orders), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    close(fd);
}

static volatile int forever = 1;

static int recurse(const volatile char *outer) { /* NOLINT(misc-no-recursion) */
    volatile char frame[256] = {*outer};
    return forever ? recurse(frame) + frame[0] : 0;
}

static void free_twice(void) {
    void *volatile block = malloc(32);
    free(block);
    free(block); /* NOLINT(clang-analyzer-unix.Malloc) */
}

static void deadlock(void) {
    pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&mutex);
    pthread_mutex_lock(&mutex);
}

static void smash_stack(void) {
    memset((char *)__builtin_frame_address(0), 'A', 256);
}

/* As a copy with a negative length does, this runs on until it faults. */
static void flood(volatile char *from) {
    while (forever)
        *from++ = 'A';
}

static int find_globals(struct dl_phdr_info *program, size_t size, void *start) {
    (void)size;
    for (const ElfW(Phdr) *part = program->dlpi_phdr;
         part < program->dlpi_phdr + program->dlpi_phnum; part++) {
        if (part->p_type == PT_LOAD && part->p_memsz > part->p_filesz)
            *(uintptr_t *)start = program->dlpi_addr + part->p_vaddr + part->p_filesz;
    }
    return 1;
}

static void flood_globals(void) {
    char *start = NULL;
    dl_iterate_phdr(find_globals, (void *)&start);
    flood(start);
}

/* It calls nothing: on ARM64 no backtrace leads out of the PLT. */
static void spin(void) {
    while (forever) {
    }
}

/* Holds a lock for a moment of CPU time. */
static void toil(void) {
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&mutex);
    for (clock_t start = clock(); clock() - start < CLOCKS_PER_SEC / 20;) {
    }
    pthread_mutex_unlock(&mutex);
}

/* As the watchdog does when it wants to know which mutex a thread waits for. */
static void *keep_asking(void *thread) {
    for (int times = 0; times < 100; times++) {
        usleep(1000);
        pthread_kill(*(pthread_t *)thread, SIGURG);
    }
    return NULL;
}

/* Both calls return at once, and leave registers like those of a wait for a mutex. */
static void fidget(void) {
    pthread_t self = pthread_self(), asker;
    if (pthread_create(&asker, NULL, keep_asking, &self) != 0)
        abort();
    for (int unlocked = 0; pthread_tryjoin_np(asker, NULL) != 0;) {
        syscall(SYS_futex, &unlocked, FUTEX_WAIT_PRIVATE, 2, NULL);
        syscall(SYS_sched_yield, NULL, FUTEX_WAIT_PRIVATE, 2);
    }
}

static void commit(const char *deed) {
    static int *volatile nowhere;
    static char *volatile block;
    if (strcmp(deed, "segv") == 0)
        *nowhere = 1; /* NOLINT(clang-analyzer-core.NullDereference) */
    else if (strcmp(deed, "overflow") == 0)
        recurse("");
    else if (strcmp(deed, "heap") == 0)
        free_twice();
    else if (strcmp(deed, "smash") == 0)
        ((void (*volatile)(void))smash_stack)();
    else if (strcmp(deed, "flood_stack") == 0)
        flood(__builtin_frame_address(0));
    else if (strcmp(deed, "flood_heap") == 0)
        flood((block = malloc(32)));
    else if (strcmp(deed, "flood_globals") == 0)
        flood_globals();
    else if (strcmp(deed, "toil") == 0)
        toil();
    else if (strcmp(deed, "fidget") == 0)
        fidget();
    else if (strcmp(deed, "deadlock") == 0)
        deadlock();
    else if (strcmp(deed, "dawdle") == 0)
        usleep(1200000);
    else if (strcmp(deed, "hesitate") == 0)
        usleep(100000);
    else if (strcmp(deed, "pause") == 0)
        raise(SIGSTOP);
    else if (strcmp(deed, "exit") == 0)
        exit(EXIT_FAILURE);
    else if (strcmp(deed, "spin") == 0)
        spin();
}

static void *passing(const char *call, void **real) {
    char thread[16] = "main";
    if (orders != NULL && orders->times > 0 && strcmp(call, orders->call) == 0) {
        if (gettid() != getpid())
            prctl(PR_GET_NAME, thread);
        if (strcmp(thread, orders->thread) == 0 && orders->times-- > 0)
            commit(orders->deed);
    }
    if (*real == NULL)
        *real = dlsym(RTLD_NEXT, call);
    return *real;
}

#define PASS(name, ...)                                                                            \
    static void *real;                                                                             \
    return ((__typeof__(&name))passing(#name, &real))(__VA_ARGS__) /* NOLINT */

int pthread_mutex_lock(pthread_mutex_t *mutex) {
    PASS(pthread_mutex_lock, mutex);
}

int epoll_wait(int fd, struct epoll_event *events, int count, int timeout) {
    PASS(epoll_wait, fd, events, count, timeout);
}

/* The server calls this only in an image that follows another, before it serves. */
DIR *opendir(const char *path) {
    PASS(opendir, path);
}
