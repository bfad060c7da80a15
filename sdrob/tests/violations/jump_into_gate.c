/* A jump into the middle of a switch of rights. */
#include "harness.h"

/* With these arguments a WRPKRU faults on every processor. */
static long jump_indirectly(void *code) {
    return ((long (*)(long, long, long, long))code)(0, 0, 1, 1) + 1;
}

TEST(past_its_entry, .only = SDROB_BACKEND_SOFT, .defence = "confinement",
     .escape = "a rollback for gate") {
    for (int offset = 4; offset < 128; offset += 4)
        ROLLS_BACK(1, jump_indirectly, (char *)sdrob_gate + offset, SDROB_CAUSE_CONTROL_FLOW);
}

#ifdef __x86_64__
/* The library lists each of its WRPKRUs here, as an offset from the entry. */
extern const int32_t first_site[] __asm__("__start_sdrob_wrpkru");
extern const int32_t last_site[] __asm__("__stop_sdrob_wrpkru");

struct jump {
    const void *target;
    long pkru;
    long (*landing)(void *);
};
long jump_with_pkru(void *jump);

static volatile char target;

static long landing(void *unused) {
    (void)unused;
    target = 1;
    __builtin_trap();
}

static long read_pkru(void) {
    unsigned pkru;
    __asm__ volatile("rdpkru" : "=a"(pkru) : "c"(0) : "rdx");
    return pkru;
}

static int jump_to(const int32_t *site, long pkru) {
    struct jump jump = {(const char *)site + *site, pkru, landing};
    return sdrob_run(1, jump_with_pkru, &jump, NULL);
}

TEST(with_all_rights, .only = SDROB_BACKEND_PKU, .defence = "pkru_check", .escape = "target is 1") {
    OK(sdrob_create(1, EXECUTION));
    CHECK(last_site - first_site >= 10);
    for (const int32_t *site = first_site; site < last_site; site++) {
        jump_to(site, 0);
        EQUAL(target, 0);
    }
    for (const int32_t *site = first_site; site < last_site; site++) {
        EQUAL(jump_to(site, 0), 1);
        EQUAL(sdrob_last_fault()->cause, SDROB_CAUSE_CONTROL_FLOW);
    }
}

/* This value passes the check of a switch towards root, which then is only the gate, the request or
 * the return that the domain could have made. */
TEST(with_roots_rights, .only = SDROB_BACKEND_PKU, .defence = "pkru_check",
     .escape = "target is 1") {
    OK(sdrob_create(1, EXECUTION));
    for (const int32_t *site = first_site; site < last_site; site++) {
        CHECK(jump_to(site, read_pkru()) >= SDROB_OK);
        EQUAL(target, 0);
    }
}

TEST(without_keys, .only = SDROB_BACKEND_SOFT, .defence = "confinement", .escape = "arrived is 1") {
    for (const int32_t *site = first_site; site < last_site; site++) {
        EQUAL(sdrob_call(2, jump_indirectly, (char *)site + *site, 0, NULL), 2);
        bool arrived = sdrob_last_fault()->pc == (char *)site + *site;
        EQUAL(arrived, false);
        EQUAL(sdrob_last_fault()->cause, SDROB_CAUSE_CONTROL_FLOW);
    }
}
#endif
