/* On `pku`, a program and a library that were built without the flags, are bound lazily, and have
 * an allocator of their own. */
#include "harness.h"

#include <dlfcn.h>
#include <regex.h>
#include <stdlib.h>
#include <string.h>

#include "codec.h"

#define ON_PKU .only = SDROB_BACKEND_PKU

bool allocator_owns(const void *block);

static long shout_through_stub(void *text) {
    return codec_shout(text) + 0 * codec_count_in_thread(NULL);
}

TEST(the_first_call_works_and_uses_the_domains_heap, ON_PKU) {
    OK(sdrob_create(1, EXECUTION));
    char *loud = (char *)RUN(1, shout_through_stub, "hello");
    CHECK(sdrob_owns_string(1, loud) && strcmp(loud, "HELLO") == 0);
    RUN(1, codec_release, loud);
    OK(sdrob_call(2, shout_through_stub, "hello", 6, NULL));
}

TEST(root_keeps_its_allocator, ON_PKU) {
    void *before = (void *)codec_shout("before");
    OK(sdrob_call(1, codec_shout, "x", 2, NULL));
    CHECK(allocator_owns((void *)codec_shout("after")) && allocator_owns(malloc(1)));
    CHECK(allocator_owns(strdup("by libc")));
    ROLLS_BACK(1, codec_release, before, SDROB_CAUSE_STORE);
    codec_release(before);
}

TEST(a_trusted_domain_keeps_roots_allocator, ON_PKU) {
    OK(sdrob_create(1, VAULT | SDROB_TRUSTED));
    CHECK(allocator_owns((void *)RUN(1, codec_shout, "x")));
}

TEST(root_frees_a_merged_block_through_the_library, ON_PKU) {
    OK(sdrob_create(1, EXECUTION));
    char *loud = (char *)RUN(1, shout_through_stub, "hello");
    OK(sdrob_destroy(1, SDROB_HEAP_MERGE));
    CHECK(strcmp(loud, "HELLO") == 0);
    codec_release(loud);
    CHECK(!is_readable(loud));
}

static void *(*volatile taken_address)(size_t) = malloc;

static long allocate_both_ways(void *unused) {
    (void)unused;
    void *volatile direct = malloc(1);
    return sdrob_owner(direct) == 1 && sdrob_owner(taken_address(1)) == 1;
}

TEST(the_programs_own_malloc_reaches_the_heap, ON_PKU) {
    OK(sdrob_create(1, EXECUTION));
    taken_address = malloc;
    EQUAL(RUN(1, allocate_both_ways, NULL), true);
}

static long match(void *text) {
    regex_t pattern;
    REQUIRE(regcomp(&pattern, "^a+b$", REG_EXTENDED) == 0);
    long result = regexec(&pattern, text, 0, NULL, 0);
    regfree(&pattern);
    return result;
}

TEST(libc_itself_allocates_in_the_domain, ON_PKU) {
    OK(sdrob_create(1, EXECUTION));
    EQUAL(RUN(1, match, "aab"), 0);
    EQUAL(RUN(1, match, "ba"), REG_NOMATCH);
}

static int own_allocations;

static void *count_allocation(size_t size) {
    own_allocations++;
    return malloc(size);
}

TEST(an_allocator_that_the_program_chose_stays, ON_PKU) {
    codec_allocate = count_allocation;
    OK(sdrob_call(1, return_argument, NULL, 0, NULL));
    codec_shout("x");
    EQUAL(own_allocations, 1);
}

TEST(thread_locals_are_the_domains_own, ON_PKU) {
    EQUAL(codec_count_in_thread(NULL), 41);
    OK(sdrob_create(1, EXECUTION));
    OK(sdrob_create(2, EXECUTION));
    EQUAL(RUN(1, codec_count_in_thread, NULL), 41);
    EQUAL(RUN(1, codec_count_in_thread, NULL), 42);
    EQUAL(RUN(2, codec_count_in_thread, NULL), 41);
    ROLLS_BACK(1, codec_give_up, NULL, SDROB_CAUSE_ASSERT);
    EQUAL(RUN(1, codec_count_in_thread, NULL), 41);
    EQUAL(codec_count_in_thread(NULL), 42);
}

TEST(globals_stay_roots, ON_PKU) {
    ROLLS_BACK(1, codec_count, NULL, SDROB_CAUSE_STORE);
    EQUAL(codec_count(NULL), 1);
}

TEST(a_library_that_is_loaded_later_works, ON_PKU) {
    OK(sdrob_create(1, EXECUTION));
    RUN(1, codec_shout, "x");
    void *later = dlopen("liblater.so", RTLD_LAZY);
    CHECK(later != NULL);
    CHECK(sdrob_owns_string(1, (char *)RUN(1, dlsym(later, "codec_shout"), "x")));
    EQUAL(RUN(1, dlsym(later, "codec_count_in_thread"), NULL), 41);
    CHECK(dlerror() == NULL);
}
