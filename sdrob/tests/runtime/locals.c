/* The rules for locals across sdrob_enter and sdrob_exit. Built with GCC and Clang, at -O0 and -O2.
 */
#include "harness.h"

#include <stdlib.h>
#include <string.h>

static volatile char root_byte;
static volatile long one = 1;

__attribute__((noinline)) static long add(long a, long b) {
    return a + b * one;
}

TEST(locals_go_in_and_come_back) {
    OK(sdrob_init(1, EXECUTION));
    long input = add(20, 1);
    long output = 0;
    long array[40]; /* to clear it here would take a pointer to it */
    int entered = sdrob_enter(1);
    output = add(input, input);
    for (long i = 0; i < 40; i++)
        array[i * one] = i;
    sdrob_exit();
    OK(entered);
    EQUAL(output, 42);
    EQUAL(array[39 * one], 39);
    root_byte = 1;
    OK(sdrob_destroy(1, SDROB_NO_HEAP_MERGE));
}

__attribute__((noinline)) static long many_values(long a, long b, long c, long d, long e, long f,
                                                  long g, long h, double x) {
    long total = 0;
    for (int turn = 0; turn < 3; turn++) {
        OK(sdrob_enter(1));
        long p = add(a, b), q = add(c, d), r = add(e, f), s = add(g, h);
        long t = add(p, q), u = add(r, s), v = add(t, u), w = add(v, (long)(x * 2));
        sdrob_exit();
        total += p + q + r + s + t + u + v + w;
    }
    return total;
}

TEST(spills_and_stack_arguments_survive) {
    OK(sdrob_init(1, EXECUTION));
    EQUAL(many_values(one, 2, 3, 4, 5, 6, 7, 8 * one, 0.5), 3 * (36 + 36 + 36 + 37));
    OK(sdrob_deinit(1));
}

TEST(errno_is_the_domains_only_inside) {
    OK(sdrob_init(1, EXECUTION));
    errno = EDOM;
    sdrob_enter(1);
    errno = 0;
    bool overflowed = strtol("99999999999999999999", NULL, 10) > 0 && errno == ERANGE;
    sdrob_exit();
    CHECK(overflowed);
    CHECK(sdrob_owner(&errno) == 0);
}

TEST(aligned_locals_stay_aligned) {
    OK(sdrob_init(1, EXECUTION));
    _Alignas(64) volatile long aligned[8] = {7};
    OK(sdrob_enter(1));
#if defined __aarch64__ && !defined __clang__ /* GCC reaches such a local through a pointer */
    long next = aligned[0] + 1;
    sdrob_exit();
    aligned[1] = next;
#else
    aligned[1] = aligned[0] + 1;
    sdrob_exit();
#endif
    EQUAL(aligned[1], 8);
    OK(sdrob_deinit(1));
}

TEST(a_rollback_drops_the_copy) {
    volatile int rollbacks = 0;
    volatile int local = 1;
    for (;;) {
        int result = sdrob_init(7, EXECUTION | SDROB_NONISOLATED_DOMAIN | SDROB_RETURN_TO_CURRENT);
        if (result != SDROB_OK) {
            EQUAL(result, 7);
            EQUAL(local, 1);
            if (++rollbacks == 100)
                break;
            continue;
        }
        OK(sdrob_enter(7));
        local = 2;
        if (rollbacks % 2)
            root_byte = 2;
        else
            read_byte(NULL);
        sdrob_exit();
        CHECK(false);
    }
    EQUAL(root_byte, 0);
    EQUAL(sdrob_destroy(7, SDROB_NO_HEAP_MERGE), SDROB_ERR_UNKNOWN_DOMAIN);
}

TEST(an_earlier_pointer_to_a_local_is_read_only) {
    volatile char local = 'l';
    volatile char *volatile pointer = &local;
    if (sdrob_init(1, EXECUTION) == SDROB_OK) {
        OK(sdrob_enter(1));
        if (*pointer == 'l')
            *pointer = 'x';
        sdrob_exit();
        CHECK(false);
    }
    EQUAL(sdrob_last_fault()->cause, SDROB_CAUSE_STORE);
    EQUAL(local, 'l');
}

__attribute__((noinline)) static void fill_own_buffer(size_t size) {
    char buffer[16];
    OK(sdrob_enter(1));
    for (size_t i = 0; i < size; i++)
        ((volatile char *)buffer)[i * (size_t)one] = 'A';
    sdrob_exit();
}

/* Each length either stays within the locals or is caught; none reaches root's canary. */
TEST(an_overrun_of_the_callers_frame_is_caught) {
    static int caught;
    for (volatile size_t size = 16; size < 160; size++) {
        if (sdrob_init(1, EXECUTION) == SDROB_OK) {
            fill_own_buffer(size);
            OK(sdrob_deinit(1));
        } else {
            caught++;
        }
    }
    CHECK(caught > 100);
}

TEST(deinit_keeps_the_heap_for_a_new_recovery_point) {
    OK(sdrob_init(1, EXECUTION));
    char *volatile block = sdrob_calloc(1, 1, 8);
    OK(sdrob_enter(1));
    write_byte(block);
    sdrob_exit();
    OK(sdrob_deinit(1));
    if (sdrob_init(1, EXECUTION) == SDROB_OK) {
        EQUAL(*block, 'w');
        OK(sdrob_enter(1));
        divide_by_zero(NULL);
        sdrob_exit();
    }
    EQUAL(sdrob_last_fault()->cause, DIVISION_CAUSE);
}

__attribute__((noinline)) static long exit_elsewhere(void *unused) {
    sdrob_exit();
    return (long)unused;
}

TEST(exit_from_another_function_is_a_fault) {
    ROLLS_BACK(2, exit_elsewhere, NULL, SDROB_CAUSE_CONTROL_FLOW);
    if (sdrob_init(1, EXECUTION) == SDROB_OK) {
        OK(sdrob_enter(1));
        exit_elsewhere(NULL);
        CHECK(false);
    }
    EQUAL(sdrob_last_fault()->udi, 1);
    EQUAL(sdrob_last_fault()->cause, SDROB_CAUSE_CONTROL_FLOW);
}

TEST(a_frame_too_large_is_an_error) {
    volatile char large[100 * KIB];
    large[one] = 0;
    OK(sdrob_set(SDROB_SET_STACK_SIZE, 64 * KIB));
    OK(sdrob_init(1, EXECUTION));
    EQUAL(sdrob_enter(1), SDROB_ERR_FRAME);
    EQUAL(large[one], 0);
}

TEST(a_grant_of_a_local_survives_the_copy_back) {
    char buffer[8] = "abcdefg";
    void *lent;
    OK(sdrob_init(1, EXECUTION));
    OK(sdrob_grant(1, buffer, sizeof buffer, &lent));
    OK(sdrob_enter(1));
    write_byte(lent);
    sdrob_exit();
    EQUAL(strcmp(buffer, "wbcdefg"), 0);
}

/* The paper's figure 3: the inner domain's fault goes to its own recovery point, or to its
 * parent's. */
static int figure_3(int inner_options, bool fault) {
    int result = sdrob_init(1, EXECUTION);
    if (result != SDROB_OK)
        return 100 + result;
    volatile int outcome = 0;
    OK(sdrob_enter(1));
    int inner = sdrob_init(2, EXECUTION | inner_options);
    if (inner == SDROB_OK) {
        sdrob_enter(2);
        outcome = 50;
        if (fault)
            root_byte = 1;
        sdrob_exit();
    } else {
        outcome += inner;
    }
    sdrob_exit();
    OK(sdrob_destroy(1, SDROB_NO_HEAP_MERGE));
    return outcome;
}

TEST(nested_recovery_points) {
    EQUAL(figure_3(SDROB_RETURN_TO_CURRENT, false), 50);
    EQUAL(figure_3(SDROB_RETURN_TO_CURRENT, true), 2);
    EQUAL(figure_3(SDROB_RETURN_TO_PARENT, true), 102);
    EQUAL(figure_3(SDROB_RETURN_TO_PARENT | SDROB_ISOLATED_DOMAIN, true), 102);
    EQUAL(figure_3(SDROB_RETURN_TO_PARENT | SDROB_ISOLATED_DOMAIN, false), 50);
    EQUAL(root_byte, 0);
}
