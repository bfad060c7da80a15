/* C++ in a domain. */
#include "harness.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "cxx.h"

#define ON_PKU .only = SDROB_BACKEND_PKU

static long call(sdrob_entry_fn function, void *arg) {
    long result = -1;
    OK(sdrob_call(1, function, arg, 0, &result));
    return result;
}

TEST(new_and_delete_use_the_heap_of_whoever_runs) {
    EQUAL(call(cxx_new_and_delete, (void *)1), 0);
    EQUAL(cxx_new_and_delete((void *)0), 0);
    EQUAL(cxx_new_without_room(NULL), 0);
}

TEST(a_full_heap_throws, ON_PKU) {
    EQUAL(call(cxx_new_without_room, NULL), 0);
}

TEST(a_full_heap_rolls_back, .only = SDROB_BACKEND_SOFT) {
    ROLLS_BACK(1, cxx_new_without_room, NULL, SDROB_CAUSE_ASSERT);
}

TEST(containers_work, ON_PKU) {
    EQUAL(call(cxx_containers, NULL), 0);
    EQUAL(cxx_containers(NULL), 0);
}

TEST(string_streams_work, ON_PKU) {
    EQUAL(call(cxx_string_streams, NULL), 0);
}

static void *idle(void *unused) {
    return unused;
}

TEST(string_streams_work_after_the_first_thread, ON_PKU) {
    pthread_t thread;
    EQUAL(call(cxx_containers, NULL), 0);
    OK(pthread_create(&thread, NULL, idle, NULL));
    OK(pthread_join(thread, NULL));
    EQUAL(call(cxx_string_streams, NULL), 0);
}

TEST(an_exception_is_caught_inside, ON_PKU) {
    EQUAL(call(cxx_catch, NULL), 0);
    EQUAL(cxx_catch(NULL), 0);
}

TEST(an_exception_that_leaves_rolls_back) {
    ROLLS_BACK(1, cxx_throw, NULL, on_pku() ? SDROB_CAUSE_ASSERT : SDROB_CAUSE_CONTROL_FLOW);
    CHECK(!on_pku() || strstr(sdrob_last_fault()->reason, "an exception that left") != NULL);
    CHECK(!on_pku() || RUN(1, cxx_catch, NULL) == 0);
    EQUAL(cxx_catch(NULL), 0);
}

static void lasts_as_long_as_the_heap(sdrob_entry_fn count) {
    EQUAL(call(count, NULL), 1);
    EQUAL(call(count, NULL), 1);
    OK(sdrob_create(2, EXECUTION));
    EQUAL(RUN(2, count, NULL), 1);
    EQUAL(RUN(2, count, NULL), 2);
    ROLLS_BACK(2, read_byte, NULL, SDROB_CAUSE_SEGV);
    EQUAL(RUN(2, count, NULL), 1);
    EQUAL(count(NULL), 1);
    EQUAL(count(NULL), 2);
    OK(sdrob_destroy(2, SDROB_NO_HEAP_MERGE));
    EQUAL(count(NULL), 3);
}

TEST(a_static_is_the_domains_until_root_needs_it) {
    lasts_as_long_as_the_heap(cxx_count_in_static);
    ROLLS_BACK(1, cxx_count_in_static, NULL, SDROB_CAUSE_STORE);
    exit(0); /* no destructor of the domain's may be left to run */
}

TEST(a_thread_local_is_the_domains_own) {
    lasts_as_long_as_the_heap(cxx_count_in_thread);
    EQUAL(call(cxx_count_in_thread, NULL), 1);
    exit(0);
}

TEST(both_may_hold_containers, ON_PKU) {
    lasts_as_long_as_the_heap(cxx_count_in_static_map);
    lasts_as_long_as_the_heap(cxx_count_in_thread_vector);
    exit(0);
}

TEST(a_static_whose_constructor_threw_is_built_again, ON_PKU) {
    OK(sdrob_create(1, EXECUTION));
    EQUAL(RUN(1, cxx_static_that_throws, ""), 0);
    EQUAL(RUN(1, cxx_static_that_throws, NULL), 1);
    EQUAL(RUN(1, cxx_static_that_throws, ""), 1);
}

static void *count_often(void *unused) {
    for (int i = 0; i < 20; i++)
        EQUAL(call(cxx_count_in_static, NULL), 1);
    return unused;
}

TEST(threads_take_turns_with_a_static) {
    pthread_t threads[3];
    OK(sdrob_start());
    for (size_t i = 0; i < 3; i++)
        OK(pthread_create(&threads[i], NULL, count_often, NULL));
    for (size_t i = 0; i < 3; i++)
        OK(pthread_join(threads[i], NULL));
}

int guard_acquire(void *guard) __asm__("sdrob_libc___cxa_guard_acquire");

static long claim(void *guard) {
    return guard_acquire(guard) + 1;
}

TEST(only_a_listed_guard_gives_a_domain_anything) {
    static long roots;
    ROLLS_BACK(1, claim, &roots, SDROB_CAUSE_STORE);
    ROLLS_BACK(1, claim, NULL, SDROB_CAUSE_STORE);
    EQUAL(roots, 0);
}
