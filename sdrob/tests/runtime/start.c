/* Starting on systems that lack something, and what the library then says. */
#include "harness.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

static char roots;

static bool says(const char *text, const char *words) {
    return text != NULL && strstr(text, words) != NULL;
}

/* Refuses the call with EPERM if its third argument has all these bits. */
static void refuse(unsigned number, unsigned bits) {
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 4),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[2])),
        BPF_STMT(BPF_ALU | BPF_AND | BPF_K, bits),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, bits, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    OK(prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L));
    if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){7, code}) != 0)
        test_skip("no seccomp filters here");
}

static void pku_fails_and_auto_says_why(int error, const char *words) {
    OK(sdrob_set(SDROB_SET_BACKEND, SDROB_BACKEND_PKU));
    EQUAL(sdrob_start(), error);
    CHECK(says(sdrob_error_detail(), words));
    OK(sdrob_set(SDROB_SET_BACKEND, SDROB_BACKEND_AUTO));
    OK(sdrob_start());
    EQUAL(sdrob_get(SDROB_SET_BACKEND), SDROB_BACKEND_SOFT);
    EQUAL(sdrob_key_count(), 0);
    CHECK(says(sdrob_fallback_reason(), words));
    ROLLS_BACK(1, write_byte, &roots, SDROB_CAUSE_STORE);
    ROLLS_BACK(1, read_byte, NULL, SDROB_CAUSE_SEGV);
}

TEST(seccomp_is_blamed_for_pkey_alloc, .only = SDROB_BACKEND_PKU) {
    refuse(SYS_pkey_alloc, 0);
    pku_fails_and_auto_says_why(SDROB_ERR_NO_KEYS, "seccomp");
}

TEST(seccomp_is_blamed_for_pkey_mprotect, .only = SDROB_BACKEND_PKU) {
    refuse(SYS_pkey_mprotect, 0);
    pku_fails_and_auto_says_why(SDROB_ERR_NO_KEYS, "seccomp");
}

TEST(strict_mode_names_a_ban_on_writing_code, .only = SDROB_BACKEND_PKU, .strict_only = true) {
    refuse(SYS_mprotect, PROT_EXEC);
    pku_fails_and_auto_says_why(SDROB_ERR_UNSUPPORTED, "MemoryDenyWriteExecute");
    EQUAL(sdrob_get(SDROB_SET_STRICT), 1);
}

TEST(auto_takes_soft_when_keys_are_short, .only = SDROB_BACKEND_PKU) {
    OK(sdrob_set(SDROB_SET_BACKEND, SDROB_BACKEND_AUTO));
    OK(sdrob_set(SDROB_SET_KEYS_WANTED, 30));
    OK(sdrob_start());
    EQUAL(sdrob_get(SDROB_SET_BACKEND), SDROB_BACKEND_SOFT);
    CHECK(says(sdrob_fallback_reason(), "only 15 are free"));
    CHECK(pkey_alloc(0, 0) > 0);
}

TEST(auto_takes_pku_when_keys_suffice, .only = SDROB_BACKEND_PKU) {
    OK(sdrob_set(SDROB_SET_BACKEND, SDROB_BACKEND_AUTO));
    OK(sdrob_set(SDROB_SET_KEYS_WANTED, 11));
    OK(sdrob_start());
    CHECK(on_pku() && sdrob_key_count() >= 11 && sdrob_fallback_reason() == NULL);
}

TEST(a_chosen_back_end_ignores_the_keys_wanted) {
    long chosen = sdrob_get(SDROB_SET_BACKEND);
    OK(sdrob_set(SDROB_SET_KEYS_WANTED, 30));
    OK(sdrob_start());
    CHECK(sdrob_get(SDROB_SET_BACKEND) == chosen && sdrob_fallback_reason() == NULL);
}

static void forbid_timers(void) {
    OK(setrlimit(RLIMIT_SIGPENDING, &(struct rlimit){0, 0}));
}

TEST(a_time_limit_without_timers_can_be_dropped) {
    forbid_timers();
    OK(sdrob_set(SDROB_SET_TIME_LIMIT_MS, 100));
    EQUAL(sdrob_start(), SDROB_ERR_NO_TIMER);
    CHECK(says(sdrob_error_detail(), "ulimit -i"));
    OK(sdrob_set(SDROB_SET_TIME_LIMIT_MS, 0));
    ROLLS_BACK(1, write_byte, &roots, SDROB_CAUSE_STORE);
}

TEST(a_thread_without_a_timer_gets_no_limited_domain) {
    OK(sdrob_set(SDROB_SET_TIME_LIMIT_MS, 100));
    OK(sdrob_start());
    forbid_timers();
    EQUAL(sdrob_create(1, EXECUTION), SDROB_ERR_NO_TIMER);
    OK(sdrob_create(1, EXECUTION | SDROB_NO_TIME_LIMIT));
    EQUAL(sdrob_create(2, EXECUTION), SDROB_ERR_NO_TIMER);
}

TEST(a_limit_on_address_space_is_named) {
    struct rlimit limit = {1024 * MIB, 1024 * MIB};
    OK(setrlimit(RLIMIT_AS, &limit));
    if (getrlimit(RLIMIT_AS, &limit) != 0 || limit.rlim_cur != 1024 * MIB)
        test_skip("the emulator ignores the limit");
    OK(sdrob_set(SDROB_SET_HEAP_SIZE, 2048 * MIB));
    EQUAL(sdrob_create(1, EXECUTION), SDROB_ERR_NO_MEMORY);
    CHECK(says(sdrob_error_detail(), "ulimit -v"));
}

static void ignore(int number) {
    (void)number;
}

TEST(the_proof_leaves_the_thread_as_it_was) {
    static char memory[65536];
    stack_t stack = {.ss_sp = memory, .ss_size = sizeof memory};
    sigset_t mask;
    struct sigaction action;
    sigemptyset(&mask);
    sigaddset(&mask, SIGURG);
    OK(sigaltstack(&stack, NULL));
    OK(sigprocmask(SIG_BLOCK, &mask, NULL));
    CHECK(signal(SIGURG, ignore) != SIG_ERR);
    OK(sdrob_start());
    OK(sigaltstack(NULL, &stack));
    OK(sigprocmask(SIG_BLOCK, NULL, &mask));
    OK(sigaction(SIGURG, NULL, &action));
    CHECK(stack.ss_sp == memory && sigismember(&mask, SIGURG) && action.sa_handler == ignore);
    EQUAL(sdrob_last_fault()->cause, SDROB_CAUSE_NONE);
    EQUAL(sdrob_run(1, return_argument, NULL, NULL), SDROB_ERR_UNKNOWN_DOMAIN);
}
