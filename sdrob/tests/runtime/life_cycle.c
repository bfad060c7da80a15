/* Making, running and destroying domains, and the errors on the way. */
#include "harness.h"

#include <errno.h>
#include <fenv.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static char root_byte;

static long overwrite_argument(void *text) {
    long length = (long)strlen(text);
    memset(text, 'x', (size_t)length);
    return length;
}

TEST(call_works_on_a_copy) {
    char text[] = "hello";
    long length = 0;
    OK(sdrob_call(1, overwrite_argument, text, sizeof text, &length));
    EQUAL(length, 5);
    EQUAL(strcmp(text, "hello"), 0);
    EQUAL(sdrob_call(1, overwrite_argument, text, 0, &length), 1);
    EQUAL(sdrob_destroy(1, SDROB_NO_HEAP_MERGE), SDROB_ERR_UNKNOWN_DOMAIN);
}

TEST(persistent_domain_keeps_its_heap_until_a_rollback) {
    OK(sdrob_create(INT32_MAX, EXECUTION));
    char *block = (char *)RUN(INT32_MAX, allocate, (void *)64);
    RUN(INT32_MAX, write_byte, block);
    EQUAL(RUN(INT32_MAX, read_byte, block), 'w');
    EQUAL(sdrob_owner(block), INT32_MAX);
    CHECK(RUN(INT32_MAX, allocate, (void *)64) != (long)block);
    ROLLS_BACK(INT32_MAX, write_byte, &root_byte, SDROB_CAUSE_STORE);
    EQUAL(RUN(INT32_MAX, allocate, (void *)64), block);
}

TEST(misuse_has_named_errors) {
    EQUAL(sdrob_run(0, NULL, NULL, NULL), SDROB_ERR_INVALID);
    EQUAL(sdrob_run(1, return_argument, NULL, NULL), SDROB_ERR_UNKNOWN_DOMAIN);
    EQUAL(sdrob_enter(1), SDROB_ERR_UNKNOWN_DOMAIN);
    EQUAL(sdrob_deinit(1), SDROB_ERR_UNKNOWN_DOMAIN);
    EQUAL(sdrob_malloc(1, 1), NULL);
    EQUAL(sdrob_last_error(), SDROB_ERR_UNKNOWN_DOMAIN);
    EQUAL(sdrob_create(0, EXECUTION), SDROB_ERR_INVALID);
    EQUAL(sdrob_create(-1, EXECUTION), SDROB_ERR_INVALID);
    EQUAL(sdrob_create(1, 0), SDROB_ERR_INVALID);
    EQUAL(sdrob_create(1, EXECUTION | SDROB_DATA_DOMAIN), SDROB_ERR_INVALID);
    EQUAL(sdrob_create(1, VAULT | SDROB_NONISOLATED_DOMAIN), SDROB_ERR_INVALID);
    EQUAL(sdrob_create(1, EXECUTION | SDROB_RETURN_TO_PARENT), SDROB_ERR_INVALID);
    EQUAL(sdrob_create(1, EXECUTION | 0x10000), SDROB_ERR_INVALID);

    OK(sdrob_init(1, EXECUTION));
    OK(sdrob_init(2, SDROB_DATA_DOMAIN));
    EQUAL(sdrob_init(1, EXECUTION), SDROB_ERR_EXISTS);
    EQUAL(sdrob_init(2, SDROB_DATA_DOMAIN), SDROB_ERR_EXISTS);
    EQUAL(sdrob_init(2, EXECUTION), SDROB_ERR_EXISTS);
    EQUAL(sdrob_call(1, return_argument, NULL, 0, NULL), SDROB_ERR_EXISTS);
    EQUAL(sdrob_enter(2), SDROB_ERR_WRONG_KIND);
    EQUAL(sdrob_run(2, return_argument, NULL, NULL), SDROB_ERR_WRONG_KIND);
    EQUAL(sdrob_dprotect(2, 1, READ_WRITE), SDROB_ERR_WRONG_KIND);
    EQUAL(sdrob_dprotect(1, 1, READ_WRITE), SDROB_ERR_WRONG_KIND);
    EQUAL(sdrob_dprotect(1, 2, 4), SDROB_ERR_INVALID);
    EQUAL(sdrob_destroy(1, 7), SDROB_ERR_INVALID);
    EQUAL(sdrob_calloc(1, SIZE_MAX / 2, 4), NULL);
    EQUAL(sdrob_last_error(), SDROB_ERR_NO_MEMORY);
    sdrob_free(1, &root_byte);
    EQUAL(sdrob_last_error(), SDROB_ERR_CORRUPT);
    EQUAL(sdrob_gate(0, 0, 0, 0, 0, 0), SDROB_ERR_STATE);
    EQUAL(sdrob_set(SDROB_SET_STRICT, 1), SDROB_ERR_STARTED);

    OK(sdrob_deinit(1));
    EQUAL(sdrob_deinit(1), SDROB_ERR_NO_RECOVERY);
    EQUAL(sdrob_enter(1), SDROB_ERR_NO_RECOVERY);
    EQUAL(sdrob_init(1, VAULT), SDROB_ERR_EXISTS);
}

TEST(every_error_has_its_own_text) {
    for (int error = SDROB_ERR_STATE; error <= 1; error++)
        for (int other = SDROB_ERR_STATE - 1; other < error; other++)
            CHECK(strcmp(sdrob_strerror(error), sdrob_strerror(other)) != 0);
    EQUAL(strcmp(sdrob_strerror(INT32_MIN), "unknown result"), 0);
    EQUAL(sdrob_cause_name(SDROB_CAUSE_PEER + 1), NULL);
}

TEST(bad_environment_is_explained) {
    static const char *const bad[][2] = {
        {"SDROB_BACKEND", "fast"},     {"SDROB_STRICT", "yes"},
        {"SDROB_TIME_LIMIT_MS", "-1"}, {"SDROB_TIME_LIMIT_MS", "1K"},
        {"SDROB_STACK_SIZE", "12"},    {"SDROB_HEAP_SIZE", "99999999999999999G"}};
    for (size_t i = 0; i < sizeof bad / sizeof bad[0]; i++) {
        setenv(bad[i][0], bad[i][1], 1);
        EQUAL(sdrob_create(1, EXECUTION), SDROB_ERR_INVALID);
        CHECK(strstr(sdrob_error_detail(), bad[i][0]) != NULL);
        unsetenv(bad[i][0]);
    }
    OK(sdrob_create(1, EXECUTION));
}

static long use_a_megabyte_of_stack(void *index) {
    volatile char array[MIB];
    array[(size_t)index] = 1;
    return array[0];
}

TEST(stack_size_by_environment_and_by_call) {
    setenv("SDROB_STACK_SIZE", "2M", 1);
    OK(sdrob_call(1, use_a_megabyte_of_stack, NULL, 0, NULL));
    OK(sdrob_set(SDROB_SET_STACK_SIZE, 128 * KIB));
    ROLLS_BACK(1, use_a_megabyte_of_stack, NULL, SDROB_CAUSE_STACK_OVERFLOW);
}

TEST(pku_without_keys_is_an_error) {
    while (pkey_alloc(0, 0) > 0) {
    }
    OK(sdrob_set(SDROB_SET_BACKEND, SDROB_BACKEND_PKU));
    EQUAL(sdrob_start(), SDROB_ERR_NO_KEYS);
    CHECK(strstr(sdrob_error_detail(), "protection keys") != NULL);
    OK(sdrob_set(SDROB_SET_BACKEND, SDROB_BACKEND_AUTO));
    OK(sdrob_start());
    EQUAL(sdrob_get(SDROB_SET_BACKEND), SDROB_BACKEND_SOFT);
}

TEST(off_keeps_the_allocator_only, .default_only = true) {
    OK(sdrob_set(SDROB_SET_BACKEND, SDROB_BACKEND_OFF));
    OK(sdrob_set(SDROB_SET_STRICT, 1));
    EQUAL(sdrob_start(), SDROB_ERR_INVALID);
    OK(sdrob_set(SDROB_SET_STRICT, 0));
    OK(sdrob_create(2, SDROB_DATA_DOMAIN));
    EQUAL(sdrob_owner(sdrob_malloc(2, MIB)), 2);
    OK(sdrob_call(1, write_byte, &root_byte, 0, NULL));
    EQUAL(root_byte, 'w');
}

TEST(unchecked_code_is_refused, .only = SDROB_BACKEND_SOFT) {
    EQUAL(sdrob_call(1, unchecked_write, &root_byte, 0, NULL), SDROB_ERR_UNCHECKED);
}

TEST(unchecked_code_is_contained, .only = SDROB_BACKEND_PKU) {
    ROLLS_BACK(1, unchecked_write, &root_byte, SDROB_CAUSE_STORE);
}

__attribute__((noinline)) static long inner(void *address) {
    return return_argument(NULL) + *(volatile char *)address;
}

__attribute__((noinline)) static long outer(void *address) {
    return inner(address) + 1;
}

static bool lies_in(const void *pc, long (*function)(void *)) {
    return (uintptr_t)pc - (uintptr_t)function < 128;
}

TEST(the_fault_is_described) {
    EQUAL(sdrob_last_fault()->cause, SDROB_CAUSE_NONE);
    struct timespec before;
    clock_gettime(CLOCK_MONOTONIC, &before);
    ROLLS_BACK(5, outer, (void *)24, SDROB_CAUSE_SEGV);
    const struct sdrob_fault *fault = sdrob_last_fault();
    EQUAL(fault->address, 24);
    CHECK(lies_in(fault->pc, inner));
    CHECK(fault->depth >= 1 && lies_in(fault->backtrace[0], outer));
    CHECK(fault->detected_ns >= (uint64_t)(before.tv_sec * 1000000000 + before.tv_nsec));
}

static long overflow_a_number(void *unused) {
    (void)unused;
    errno = 0;
    return strtod("1e999", NULL) > 0 ? errno : 0;
}

TEST(a_domain_has_its_own_errno) {
    OK(sdrob_create(1, EXECUTION));
    EQUAL(RUN(1, overflow_a_number, NULL), ERANGE);
}

TEST(a_rollback_keeps_the_rounding_mode) {
    OK(fesetround(FE_UPWARD));
    ROLLS_BACK(1, read_byte, NULL, SDROB_CAUSE_SEGV);
    EQUAL(fegetround(), FE_UPWARD);
}

static long scatter_secrets(void *places) {
    volatile char local[64 * KIB];
    volatile char **place = places;
    place[0] = &local[0];
    char *block = malloc(MIB);
    place[1] = &block[MIB / 2];
    *place[0] = *place[1] = 's';
    return divide_by_zero(NULL);
}

TEST(scrubbing_zeroes_stack_and_heap, .defence = "scrub", .escape = "*places[0] is 115") {
    OK(sdrob_create(1, EXECUTION | SDROB_SCRUB));
    OK(sdrob_create(2, SDROB_DATA_DOMAIN));
    OK(sdrob_dprotect(1, 2, READ_WRITE));
    char **places = sdrob_calloc(2, 2, sizeof *places);
    ROLLS_BACK(1, scatter_secrets, places, DIVISION_CAUSE);
    EQUAL(*places[0], 0);
    EQUAL(*places[1], 0);

    char *block = sdrob_malloc(1, 100);
    block[50] = 's';
    OK(sdrob_destroy(1, SDROB_NO_HEAP_MERGE));
    CHECK(!is_readable(block) || block[50] == 0);
}

TEST(a_new_domain_inherits_nothing) {
    OK(sdrob_create(2, SDROB_DATA_DOMAIN));
    char *shared = sdrob_malloc(2, 1);
    static const sdrob_entry_fn entries[] = {write_byte};
    OK(sdrob_create(1, EXECUTION));
    OK(sdrob_dprotect(1, 2, READ_WRITE));
    OK(sdrob_set_entries(1, entries, 1));
    RUN(1, write_byte, shared);
    OK(sdrob_destroy(1, SDROB_NO_HEAP_MERGE));
    EQUAL(sdrob_run(1, write_byte, shared, NULL), SDROB_ERR_UNKNOWN_DOMAIN);
    ROLLS_BACK(1, write_byte, shared, SDROB_CAUSE_STORE);
}

static void filter_syscalls(long number, unsigned matching, unsigned others) {
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, (unsigned)number, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, matching),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_clock_gettime, 1, 0), /* where there is no vDSO */
        /* Before Linux 6.12, a fault on pku needs this one. */
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, on_pku() ? SYS_rt_sigprocmask : SYS_clock_gettime, 0,
                 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, others),
    };
    OK(prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L));
    if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
              &(struct sock_fprog){sizeof code / sizeof code[0], code}) != 0)
        test_skip("no seccomp filters here");
}

TEST(entry_and_rollback_make_no_system_call) {
    OK(sdrob_create(1, EXECUTION));
    RUN(1, allocate, (void *)100);
    filter_syscalls(SYS_exit_group, SECCOMP_RET_ALLOW, SECCOMP_RET_KILL_PROCESS);
    for (int i = 0; i < 100; i++) {
        ROLLS_BACK(1, read_byte, NULL, SDROB_CAUSE_SEGV);
        ROLLS_BACK(1, write_byte, &root_byte, SDROB_CAUSE_STORE);
        ROLLS_BACK(1, call_first_gate, NULL, SDROB_CAUSE_GATE);
        CHECK(sdrob_malloc(1, 10 * KIB) != NULL);
    }
}

TEST(strict_mode_without_dispatch_is_an_error, .default_only = true) {
    OK(sdrob_set(SDROB_SET_STRICT, 1));
    if (HAS_STRICT_MODE)
        filter_syscalls(SYS_prctl, SECCOMP_RET_ERRNO | EINVAL, SECCOMP_RET_ALLOW);
    EQUAL(sdrob_start(), SDROB_ERR_UNSUPPORTED);
    CHECK(strstr(sdrob_error_detail(), "Syscall User Dispatch") != NULL);
}

static void *use_and_leave_domains(void *unused) {
    OK(sdrob_create(1, EXECUTION));
    OK(sdrob_create(2, VAULT));
    RUN(2, allocate, (void *)(32 * MIB));
    ROLLS_BACK(1, read_byte, NULL, SDROB_CAUSE_SEGV);
    EQUAL(sdrob_call(3, write_byte, &root_byte, 0, NULL), 3);
    return unused;
}

TEST(a_threads_domains_end_with_it) {
    OK(sdrob_set(SDROB_SET_TIME_LIMIT_MS, 10000));
    OK(sdrob_start());
    size_t mappings = 0;
    for (int i = 0; i < 40; i++) {
        pthread_t thread;
        OK(pthread_create(&thread, NULL, use_and_leave_domains, NULL));
        OK(pthread_join(thread, NULL));
        if (i == 4)
            mappings = mapping_count();
    }
    CHECK(mapping_count() <= mappings + 2);
}

TEST(reservations_stay_empty_under_mlockall) {
    OK(sdrob_start());
    size_t before = resident_bytes();
    if (mlockall(MCL_FUTURE) != 0 ||
        mmap(NULL, 64 * MIB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED)
        test_skip("RLIMIT_MEMLOCK is too low");
    OK(sdrob_create(1, EXECUTION | SDROB_SCRUB));
    OK(sdrob_create(2, SDROB_DATA_DOMAIN));
    CHECK(sdrob_malloc(1, 100) != NULL && sdrob_malloc(2, 100) != NULL);
    ROLLS_BACK(1, read_byte, NULL, SDROB_CAUSE_SEGV);
    CHECK(resident_bytes() < before + MIB);
}
