/* Vaults and grants. */
#include "harness.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#define SECRET 0x5ec2e75ec2e7L

int run_and_dump_registers(int udi, long (*function)(void *), void *arg, long *dump);

static char *make_vault(int udi, int options) {
    OK(sdrob_create(udi, VAULT | options));
    char *secret = (char *)RUN(udi, allocate, (void *)32);
    RUN(udi, write_byte, secret);
    return secret;
}

TEST(only_the_vault_reads_its_memory, .defence = "vault", .escape = "is_readable(secret) is 1") {
    char *secret = make_vault(1, 0);
    EQUAL(is_readable(secret), false);
    ROLLS_BACK(2, read_byte, secret, SDROB_CAUSE_SEGV);
    EQUAL(RUN(1, read_byte, secret), 'w');
    EQUAL(sdrob_malloc(1, 1), NULL);
    EQUAL(sdrob_last_error(), SDROB_ERR_PERMISSION);
    EQUAL(sdrob_destroy(1, SDROB_HEAP_MERGE), SDROB_ERR_PERMISSION);
    void *lent;
    EQUAL(sdrob_grant(2, secret, 1, &lent), SDROB_ERR_PERMISSION);
}

TEST(a_read_by_root_is_fatal, .dies_of = SIGSEGV, .defence = "vault", .escape = "no fault") {
    read_byte(make_vault(1, 0));
}

TEST(a_rollback_empties_and_closes_the_vault) {
    char *secret = make_vault(1, 0);
    ROLLS_BACK(1, read_byte, NULL, SDROB_CAUSE_SEGV);
    CHECK(!is_readable(secret));
    EQUAL(RUN(1, read_byte, secret), 0);
}

TEST(many_vaults_take_turns) {
    char *secrets[20];
    for (int i = 0; i < 20; i++)
        secrets[i] = make_vault(i + 1, 0);
    for (int i = 0; i < 20; i++) {
        CHECK(!is_readable(secrets[i]));
        EQUAL(RUN(i + 1, read_byte, secrets[i]), 'w');
        ROLLS_BACK(i + 1, read_byte, secrets[(i + 19) % 20], SDROB_CAUSE_SEGV);
    }
}

TEST(a_sealed_vault_has_only_its_entry_points, .defence = "entries",
     .escape = "sdrob_run(1, read_byte, secret, NULL) is 0") {
    static const sdrob_entry_fn entries[] = {write_byte, spin};
    char *secret = make_vault(1, 0);
    RUN(1, read_byte, secret);
    OK(sdrob_set_entries(1, entries, 2));
    EQUAL(sdrob_run(1, read_byte, secret, NULL), SDROB_ERR_ENTRY);
    RUN(1, write_byte, secret);
    EQUAL(sdrob_set_entries(1, entries, 1), SDROB_ERR_EXISTS);
    OK(sdrob_init(1, VAULT));
    EQUAL(sdrob_enter(1), SDROB_ERR_ENTRY);
}

static long leave_secrets_in_registers(void *then_fault) {
    LEAVE_IN_REGISTERS(SECRET);
    return then_fault != NULL ? write_byte(then_fault) : 0;
}

TEST(registers_are_wiped, .defence = "wipe", .escape = "dump[i] == SECRET is 1") {
    long dump[DUMPED_WORDS];
    OK(sdrob_create(1, VAULT));
    for (int fault = 0; fault <= 1; fault++) {
        EQUAL(run_and_dump_registers(1, leave_secrets_in_registers, fault ? dump : NULL, dump),
              fault);
        for (int i = 0; i < DUMPED_WORDS; i++)
            EQUAL(dump[i] == SECRET, false);
    }
}

static long fault_with_secrets(void *address) {
    READ_WITH_IN_REGISTER(address, SECRET);
    return 0;
}

TEST(the_signal_stack_is_wiped, .defence = "wipe", .escape = "secret_left is 1") {
    OK(sdrob_create(1, VAULT));
    EQUAL(sdrob_run(1, fault_with_secrets, NULL, NULL), 1);
    stack_t stack;
    OK(sigaltstack(NULL, &stack));
    bool secret_left = memmem(stack.ss_sp, stack.ss_size, &(long){SECRET}, sizeof(long)) != NULL;
    EQUAL(secret_left, false);
}

TEST(a_trusted_vault_runs_unchecked_code_and_stays_hidden) {
    char in_root = 0;
    char *secret = make_vault(1, SDROB_TRUSTED);
    RUN(1, unchecked_write, &in_root);
    EQUAL(in_root, 'w');
    CHECK(!is_readable(secret));
    ROLLS_BACK(1, read_byte, NULL, SDROB_CAUSE_SEGV);
}

static pthread_barrier_t turn;

static void *read_while_entered(void *secret) {
    pthread_barrier_wait(&turn);
    bool readable = is_readable(secret);
    pthread_barrier_wait(&turn);
    return (void *)readable;
}

static long let_the_reader_try(long a, long b, long c, long d, long e) {
    pthread_barrier_wait(&turn);
    pthread_barrier_wait(&turn);
    return a + b + c + d + e;
}

/* On soft this is the documented limit: page protection is the whole process's. */
TEST(another_thread_reads_an_entered_vault_only_on_soft) {
    static const sdrob_gate_fn gates[] = {let_the_reader_try};
    pthread_t reader;
    void *readable;
    pthread_barrier_init(&turn, NULL, 2);
    OK(pthread_create(&reader, NULL, read_while_entered, make_vault(1, 0)));
    OK(sdrob_set_gates(1, gates, 1));
    RUN(1, call_first_gate, NULL);
    OK(pthread_join(reader, &readable));
    EQUAL(readable, !on_pku());
}

static char buffer[3 * 4096];

static char *lend(int udi, size_t offset, size_t size) {
    void *lent;
    OK(sdrob_grant(udi, buffer + offset, size, &lent));
    return lent;
}

static long increment_5000(void *bytes) {
    for (int i = 0; i < 5000; i++)
        ((char *)bytes)[i]++;
    return 0;
}

TEST(a_grant_lasts_one_entry) {
    for (int udi = 1; udi <= 2; udi++) {
        OK(sdrob_create(udi, udi == 1 ? EXECUTION : VAULT));
        RUN(udi, increment_5000, lend(udi, 0, 5000));
        char *lent = lend(udi, 3, 5000);
        memset(buffer, 1, sizeof buffer);
        if (!on_pku())
            EQUAL(lent, buffer + 3);
        RUN(udi, increment_5000, lent);
        EQUAL(sdrob_run(udi, increment_5000, lent, NULL), udi);
        for (size_t i = 0; i < sizeof buffer; i++)
            EQUAL(buffer[i], i >= 3 && i < 5003 ? 2 : 1);
    }
}

TEST(a_grant_is_exact_to_the_byte, .defence = "isolation", .escape = NO_ROLLBACK) {
    OK(sdrob_create(1, EXECUTION));
    RUN(1, write_byte, lend(1, 101, 7) + 6);
    lend(1, 101, 7);
    ROLLS_BACK(1, write_byte, buffer + 108, SDROB_CAUSE_STORE);
    ROLLS_BACK(1, write_byte, lend(1, 101, 7) + 7, SDROB_CAUSE_STORE);
    ROLLS_BACK(1, write_byte, lend(1, 101, 7) - 1, SDROB_CAUSE_STORE);
    for (size_t i = 0; i < sizeof buffer; i++)
        EQUAL(buffer[i], i == 107 ? 'w' : 0);
}

TEST(a_rollback_keeps_what_was_written_to_a_grant) {
    OK(sdrob_create(1, EXECUTION));
    char *lent = lend(1, 0, 100);
    EQUAL(sdrob_run(1, increment_5000, lent, NULL), 1);
    EQUAL(buffer[0], 1);
    EQUAL(buffer[100], 0);
    EQUAL(sdrob_run(1, write_byte, lent, NULL), 1);
}

TEST(grants_are_limited_and_apart) {
    void *lent;
    OK(sdrob_create(1, EXECUTION));
    lend(1, 0, 10);
    EQUAL(sdrob_grant(1, buffer + 9, 10, &lent), SDROB_ERR_INVALID);
    EQUAL(sdrob_grant(1, buffer + 99, SIZE_MAX, &lent), SDROB_ERR_INVALID);
    for (size_t i = 1; i < SDROB_MAX_GRANTS; i++)
        lend(1, 10 * i, 10);
    EQUAL(sdrob_grant(1, buffer + 1000, 10, &lent), SDROB_ERR_TOO_MANY);
}

static long lend_on(void *borrowed) {
    char own[4] = "own";
    void *lent;
    REQUIRE(sdrob_create(2, EXECUTION) == SDROB_OK);
    REQUIRE(sdrob_grant(2, buffer + 500, 1, &lent) == SDROB_ERR_PERMISSION);
    REQUIRE(sdrob_grant(2, own, 1, &lent) == SDROB_OK);
    REQUIRE(sdrob_run(2, write_byte, lent, NULL) == SDROB_OK && own[0] == 'w');
    REQUIRE(sdrob_grant(2, borrowed, 1, &lent) == SDROB_OK);
    return sdrob_run(2, write_byte, lent, NULL);
}

TEST(a_domain_lends_only_what_it_may_write) {
    OK(sdrob_create(1, EXECUTION));
    EQUAL(RUN(1, lend_on, lend(1, 0, 10)), 0);
    EQUAL(buffer[0], 'w');
}
