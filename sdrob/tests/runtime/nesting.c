/* Domains inside domains, and what a rollback gives back. */
#include "harness.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#define PARENT_WRITTEN (-1)

static long parent_and_child(void *unused) {
    char *own = calloc(1, 8);
    long value = -1;
    REQUIRE(sdrob_create(2, EXECUTION) == SDROB_OK);
    char *childs = sdrob_malloc(2, 8);
    *childs = 'p';
    REQUIRE(sdrob_run(2, read_byte, childs, &value) == SDROB_OK && value == 'p');
    REQUIRE(sdrob_run(2, write_byte, childs, NULL) == SDROB_OK && *childs == 'w');
    REQUIRE(sdrob_run(2, read_byte, own, &value) == SDROB_OK && value == 0);
    int result = sdrob_run(2, write_byte, own, NULL);
    if (*own != 0)
        return PARENT_WRITTEN;
    REQUIRE(result == 2);
    REQUIRE(sdrob_last_fault()->cause == SDROB_CAUSE_STORE);

    REQUIRE(sdrob_run(2, allocate, (void *)100, &value) == SDROB_OK);
    REQUIRE(sdrob_destroy(2, SDROB_HEAP_MERGE) == SDROB_OK);
    REQUIRE(sdrob_owner((void *)value) == 1);
    write_byte((void *)value);
    REQUIRE(sdrob_call(2, write_byte, (void *)value, 0, NULL) == 2);
    free((void *)value);
    return (long)unused;
}

TEST(a_child_reads_its_parent_and_a_parent_writes_its_child, .defence = "isolation",
     .escape = "parent_written is 1") {
    OK(sdrob_create(1, EXECUTION));
    long failed_line = RUN(1, parent_and_child, NULL);
    bool parent_written = failed_line == PARENT_WRITTEN;
    EQUAL(parent_written, false);
    EQUAL(failed_line, 0);
}

static long descend(void *level) {
    int udi = (int)(long)level + 1;
    if (udi == 6)
        return divide_by_zero(NULL);
    int options = udi > 3 ? SDROB_RETURN_TO_PARENT : SDROB_RETURN_TO_CURRENT;
    long value = 0;
    REQUIRE(sdrob_create(udi, EXECUTION | options) == SDROB_OK);
    int result = sdrob_run(udi, descend, (void *)(long)udi, &value);
    return result != SDROB_OK ? 1000 * udi + result : value;
}

TEST(a_fault_climbs_to_the_first_domain_that_takes_it) {
    OK(sdrob_create(1, EXECUTION));
    EQUAL(RUN(1, descend, (void *)1), 3005);
    EQUAL(sdrob_run(3, spin, NULL, NULL), SDROB_ERR_PERMISSION);
    EQUAL(sdrob_run(4, spin, NULL, NULL), SDROB_ERR_UNKNOWN_DOMAIN);
    ROLLS_BACK(1, read_byte, NULL, SDROB_CAUSE_SEGV);
    EQUAL(sdrob_run(2, spin, NULL, NULL), SDROB_ERR_UNKNOWN_DOMAIN);
    EQUAL(sdrob_run(3, spin, NULL, NULL), SDROB_ERR_UNKNOWN_DOMAIN);
}

static long nest_without_end(void *level) {
    long value = 0;
    int udi = (int)(long)level + 1;
    int result = sdrob_call(udi, nest_without_end, (void *)(long)udi, 0, &value);
    return result != SDROB_OK ? result : value;
}

TEST(nesting_without_end_is_an_error) {
    OK(sdrob_create(1, EXECUTION));
    EQUAL(RUN(1, nest_without_end, (void *)1), on_pku() ? SDROB_ERR_NO_KEYS : SDROB_ERR_TOO_MANY);
}

static long share_data(void *unused) {
    REQUIRE(sdrob_create(2, VAULT) == SDROB_OK);
    REQUIRE(sdrob_create(3, SDROB_DATA_DOMAIN) == SDROB_OK);
    char *shared = sdrob_malloc(3, 8);
    *shared = 'p';
    REQUIRE(sdrob_dprotect(2, 9, READ_WRITE) == SDROB_ERR_PERMISSION);
    REQUIRE(sdrob_dprotect(2, 9, SDROB_READ_ENABLE) == SDROB_OK);
    REQUIRE(sdrob_dprotect(2, 3, READ_WRITE) == SDROB_OK);
    REQUIRE(sdrob_run(2, write_byte, shared, NULL) == SDROB_OK && *shared == 'w');
    return (long)unused;
}

TEST(a_domain_shares_only_the_rights_it_has) {
    OK(sdrob_create(1, EXECUTION));
    OK(sdrob_create(9, SDROB_DATA_DOMAIN));
    OK(sdrob_dprotect(1, 9, SDROB_READ_ENABLE));
    EQUAL(RUN(1, share_data, NULL), 0);
    OK(sdrob_destroy(1, SDROB_NO_HEAP_MERGE));
    EQUAL(sdrob_malloc(3, 8), NULL);
}

static char trace[8];

static void note(void *letter) {
    EQUAL(sdrob_run(1, spin, NULL, NULL), SDROB_ERR_BUSY);
    EQUAL(sdrob_destroy(1, SDROB_NO_HEAP_MERGE), SDROB_ERR_STATE);
    trace[strlen(trace)] = *(char *)letter;
}

TEST(handlers_run_once_newest_first) {
    static char b[] = "b";
    OK(sdrob_create(1, EXECUTION | SDROB_SCRUB));
    char *in_domain = sdrob_malloc(1, 1);
    *in_domain = 'a';
    OK(sdrob_cleanup_add(1, note, in_domain));
    OK(sdrob_cleanup_add(1, note, b));
    OK(sdrob_cleanup_add(1, note, "c"));
    OK(sdrob_cleanup_remove(1, note, b));
    EQUAL(sdrob_cleanup_remove(1, note, b), SDROB_ERR_INVALID);
    RUN(1, spin, NULL);
    EQUAL(trace[0], 0);
    ROLLS_BACK(1, read_byte, NULL, SDROB_CAUSE_SEGV);
    ROLLS_BACK(1, read_byte, NULL, SDROB_CAUSE_SEGV);
    OK(sdrob_cleanup_add(1, note, b));
    OK(sdrob_destroy(1, SDROB_NO_HEAP_MERGE));
    ROLLS_BACK(1, read_byte, NULL, SDROB_CAUSE_SEGV);
    EQUAL(strcmp(trace, "ca"), 0);
}

static long count_under_lock(void *counter) {
    REQUIRE(sdrob_lock(5) == SDROB_OK);
    REQUIRE(sdrob_lock(5) == SDROB_ERR_STATE);
    long count = *(volatile long *)counter;
    spin((void *)1);
    *(long *)counter = count + 1;
    if (count % 2)
        read_byte(NULL);
    return sdrob_unlock(5);
}

static void *count_often(void *counter) {
    OK(sdrob_create(1, EXECUTION));
    OK(sdrob_dprotect(1, 2, READ_WRITE));
    for (int i = 0; i < 200; i++) {
        long value = 0;
        CHECK(sdrob_run(1, count_under_lock, counter, &value) >= SDROB_OK && value == 0);
    }
    return NULL;
}

TEST(a_rollback_releases_locks) {
    pthread_t threads[4];
    OK(sdrob_create(2, SDROB_DATA_DOMAIN));
    long *counter = sdrob_calloc(2, 1, sizeof *counter);
    for (int i = 0; i < 4; i++)
        OK(pthread_create(&threads[i], NULL, count_often, counter));
    for (int i = 0; i < 4; i++)
        OK(pthread_join(threads[i], NULL));
    EQUAL(*counter, 800);
}

static long unlock(void *lock) {
    return sdrob_unlock((int)(long)lock);
}

TEST(a_domain_cannot_release_roots_lock) {
    OK(sdrob_create(1, EXECUTION));
    OK(sdrob_lock(0));
    EQUAL(RUN(1, unlock, (void *)0), SDROB_ERR_STATE);
    EQUAL(RUN(1, unlock, (void *)SDROB_MAX_LOCKS), SDROB_ERR_INVALID);
    ROLLS_BACK(1, read_byte, NULL, SDROB_CAUSE_SEGV);
    OK(sdrob_unlock(0));
}
