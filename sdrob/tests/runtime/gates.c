/* Gates, and what root is sure of whatever a domain does to its registers and stack. */
#include "harness.h"

#include <stdlib.h>
#include <string.h>

int run_with_known_registers(int udi, long (*function)(void *), void *arg);

static long root_total;

static void create_with_gate(int udi, sdrob_gate_fn gate) {
    static sdrob_gate_fn tables[4];
    tables[udi] = gate;
    OK(sdrob_create(udi, EXECUTION));
    OK(sdrob_set_gates(udi, &tables[udi], 1));
}

static long weigh(long a, long b, long c, long d, long e) {
    EQUAL(sdrob_owner(__builtin_frame_address(0)), 0);
    return root_total += a + 10 * b + 100 * c + 1000 * d + 10000 * e;
}

static long call_gate(void *index) {
    return sdrob_gate(1, 2, 3, 4, 5, (size_t)index) + 1;
}

static long call_gate_then_write(void *address) {
    call_gate(0);
    return write_byte(address);
}

TEST(a_gate_runs_as_root_and_only_the_gate) {
    create_with_gate(1, weigh);
    EQUAL(RUN(1, call_gate, 0), 54322);
    ROLLS_BACK(1, call_gate_then_write, &root_total, SDROB_CAUSE_STORE);
    EQUAL(root_total, 2 * 54321);
    EQUAL(RUN(1, call_gate, 0), 3 * 54321 + 1);
}

TEST(an_index_outside_the_table_rolls_back) {
    create_with_gate(1, weigh);
    ROLLS_BACK(1, call_gate, (void *)1, SDROB_CAUSE_GATE);
    ROLLS_BACK(1, call_gate, (void *)-1, SDROB_CAUSE_GATE);
    ROLLS_BACK(1, call_gate, (void *)(1L << 32), SDROB_CAUSE_GATE);
    EQUAL(root_total, 0);
}

static long check_range(long address, long size, long c, long d, long e) {
    if (!sdrob_caller_owns((void *)address, (size_t)size))
        sdrob_refuse("not the caller's");
    return c + d + e;
}

static long offer_own_memory(void *unused) {
    char local[100];
    sdrob_gate((long)local, sizeof local, 0, 0, 0, 0);
    sdrob_gate((long)malloc(100), 100, 0, 0, 0, 0);
    sdrob_gate((long)malloc(40 * MIB), 40 * MIB, 0, 0, 0, 0);
    return (long)unused;
}

static long offer_too_much(void *size) {
    char local[1];
    return sdrob_gate((long)local, (long)size, 0, 0, 0, 0) + 1;
}

TEST(a_gate_refuses_memory_that_is_not_the_callers) {
    create_with_gate(1, check_range);
    RUN(1, offer_own_memory, NULL);
    ROLLS_BACK(1, call_first_gate, &root_total, SDROB_CAUSE_GATE);
    ROLLS_BACK(1, offer_too_much, (void *)-1, SDROB_CAUSE_GATE);
    ROLLS_BACK(1, offer_too_much, (void *)(8 * KIB), SDROB_CAUSE_GATE);
    EQUAL(strcmp(sdrob_last_fault()->reason, "not the caller's"), 0);
    CHECK((uintptr_t)sdrob_last_fault()->pc - (uintptr_t)offer_too_much < 256);
    CHECK(!sdrob_caller_owns(sdrob_malloc(1, 1), 1));
}

static long refuse_itself(void *reason) {
    sdrob_refuse(reason);
}

TEST(a_domain_cannot_plant_a_wild_reason) {
    ROLLS_BACK(1, refuse_itself, (void *)8, SDROB_CAUSE_GATE);
    EQUAL(sdrob_last_fault()->reason, NULL);
}

static long smash_registers(void *then) {
    SMASH_REGISTERS();
    return then != NULL ? ((long (*)(void *))then)(NULL) : 0;
}

static long smash_frame_pointer(void *index) {
    CALL_GATE_WITH_BAD_FRAME_POINTER((long)index);
    __builtin_unreachable();
}

TEST(root_keeps_its_registers) {
    create_with_gate(1, weigh);
    OK(run_with_known_registers(1, smash_registers, NULL));
    OK(run_with_known_registers(1, smash_registers, (void *)call_gate));
    EQUAL(root_total, 54321);
    EQUAL(run_with_known_registers(1, smash_registers, (void *)read_byte), 1);
    EQUAL(run_with_known_registers(1, smash_frame_pointer, (void *)1), 1);
    EQUAL(sdrob_last_fault()->cause, SDROB_CAUSE_GATE);
}

#ifdef __x86_64__
long return_with_direction_set(void *unused);
long call_gate_on_stack(void *stack);

TEST(root_trusts_neither_flags_nor_stack, .only = SDROB_BACKEND_PKU) {
    static long root_stack[512];
    static const long zeros[512];
    create_with_gate(1, weigh);
    OK(run_with_known_registers(1, return_with_direction_set, NULL));
    EQUAL(run_with_known_registers(1, call_gate_on_stack, &root_stack[256]), 1);
    EQUAL(run_with_known_registers(1, call_gate_on_stack, (void *)16), 1);
    EQUAL(root_total, 2);
    EQUAL(memcmp(root_stack, zeros, sizeof zeros), 0);
}
#endif

static long fill_below(long end, long b, long c, long d, long e) {
    long *words = (long *)end - 32;
    CHECK(sdrob_caller_owns(words, 32 * sizeof *words));
    for (int i = 0; i < 32; i++)
        words[i] = (long)unchecked_return_zero;
    return b + c + d + e;
}

static long offer_return_address(void *unused) {
    return call_first_gate(__builtin_frame_address(0)) + (long)unused + 1;
}

TEST(a_gate_cannot_be_used_to_change_its_return_address, .only = SDROB_BACKEND_SOFT) {
    create_with_gate(1, fill_below);
#ifdef __aarch64__ /* the address waits on root's stack */
    EQUAL(RUN(1, offer_return_address, NULL), 1);
#else
    ROLLS_BACK(1, offer_return_address, NULL, SDROB_CAUSE_CONTROL_FLOW);
#endif
}

static long use_other_domains(long a, long b, long c, long d, long e) {
    EQUAL(sdrob_run(1, return_argument, NULL, NULL), SDROB_ERR_BUSY);
    EQUAL(sdrob_destroy(1, SDROB_NO_HEAP_MERGE), SDROB_ERR_BUSY);
    ROLLS_BACK(2, write_byte, sdrob_malloc(1, 1), SDROB_CAUSE_STORE);
    return RUN(2, call_gate, 0) + a + b + c + d + e;
}

TEST(a_gate_may_run_another_domain) {
    create_with_gate(1, use_other_domains);
    create_with_gate(2, weigh);
    EQUAL(RUN(1, call_first_gate, NULL), 54322);
    ROLLS_BACK(1, call_gate_then_write, &root_total, SDROB_CAUSE_STORE);
}

static long try_roots_calls(void *unused) {
    static const sdrob_gate_fn gates[] = {weigh};
    struct sdrob_thread *thread;
    REQUIRE(sdrob_set_gates(1, gates, 1) == SDROB_ERR_PERMISSION);
    REQUIRE(sdrob_cleanup_add(1, free, NULL) == SDROB_ERR_PERMISSION);
    REQUIRE(sdrob_allow_syscall(1, 0) == SDROB_ERR_PERMISSION);
    REQUIRE(sdrob_set(SDROB_SET_HEAP_LIMIT, MIB) == SDROB_ERR_PERMISSION);
    REQUIRE(sdrob_place_globals(3, NULL, 0) == SDROB_ERR_PERMISSION);
    REQUIRE(sdrob_thread_create(&thread, 9, EXECUTION, spin, NULL, NULL) == SDROB_ERR_PERMISSION);
    REQUIRE(sdrob_create(9, EXECUTION | SDROB_TRUSTED) == SDROB_ERR_PERMISSION);
    REQUIRE(sdrob_create(9, EXECUTION | SDROB_NO_TIME_LIMIT) == SDROB_ERR_PERMISSION);
    REQUIRE(sdrob_dprotect(1, 3, READ_WRITE) == SDROB_ERR_PERMISSION);
    REQUIRE(sdrob_destroy(1, SDROB_NO_HEAP_MERGE) == SDROB_ERR_PERMISSION);
    REQUIRE(sdrob_destroy(3, SDROB_NO_HEAP_MERGE) == SDROB_ERR_PERMISSION);
    REQUIRE(sdrob_run(2, spin, NULL, NULL) == SDROB_ERR_PERMISSION);
    REQUIRE(sdrob_malloc(2, 1) == NULL && sdrob_malloc(3, 1) == NULL);
    REQUIRE(sdrob_last_error() == SDROB_ERR_PERMISSION);
    return (long)unused;
}

TEST(a_domain_cannot_make_roots_calls) {
    OK(sdrob_create(1, EXECUTION));
    OK(sdrob_create(2, EXECUTION));
    OK(sdrob_create(3, SDROB_DATA_DOMAIN));
    OK(sdrob_dprotect(1, 3, SDROB_READ_ENABLE));
    EQUAL(RUN(1, try_roots_calls, NULL), 0);
}

static long put_result_in_root(void *unused) {
    return sdrob_call(2, return_argument, "", 0, &root_total) + (long)unused;
}

TEST(the_library_does_not_write_for_a_domain_where_it_could_not) {
    ROLLS_BACK(1, put_result_in_root, NULL, SDROB_CAUSE_STORE);
    EQUAL(root_total, 0);
}
