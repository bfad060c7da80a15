/* Kernels whose signal frames misreport the protection-key register. The linker's --wrap puts the
 * imitation between the kernel and the monitor. */
#include "harness.h"

#include <signal.h>
#include <string.h>
#include <ucontext.h>

static enum {
    UNLISTED,
    ZEROED
} flaw;
static volatile int signals;
static volatile char roots;

void real_handler(int, siginfo_t *, ucontext_t *, bool) __asm__("__real_rob_handle_signal");
void flawed_handler(int, siginfo_t *, ucontext_t *, bool) __asm__("__wrap_rob_handle_signal");

#ifdef __x86_64__
#include <cpuid.h>

#define XSAVE_PKRU 9

static unsigned pkru_offset;

static void locate_pkru(void) {
    unsigned size, c, d;
    __get_cpuid_count(0xd, XSAVE_PKRU, &size, &pkru_offset, &c, &d);
}

static void spoil(ucontext_t *frame) {
    char *xsave = (char *)frame->uc_mcontext.fpregs;
    *(uint64_t *)(xsave + 512) &= ~(UINT64_C(1) << XSAVE_PKRU);
    if (flaw == ZEROED)
        *(uint32_t *)(xsave + pkru_offset) = 0;
}
#else
#define locate_pkru()
#define spoil(frame) (void)(frame)
#endif

void flawed_handler(int number, siginfo_t *info, ucontext_t *frame, bool in_domain) {
    if (sdrob_key_count() > 0)
        spoil(frame);
    signals++;
    real_handler(number, info, frame, in_domain);
}

static long write_after_a_tick(void *unused) {
    (void)unused;
    for (int before = signals; signals == before;) {
    }
    return roots = 1;
}

/* With no keys for vaults, root's register is 0, which is also what a missing one reads as. */
TEST(an_unlisted_register_gains_a_domain_nothing, .only = SDROB_BACKEND_PKU) {
    locate_pkru();
    OK(sdrob_set(SDROB_SET_VAULT_KEYS, 0));
    OK(sdrob_set(SDROB_SET_TIME_LIMIT_MS, 800));
    ROLLS_BACK(1, write_after_a_tick, NULL, SDROB_CAUSE_STORE);
    EQUAL(roots, 0);
}

static long allocate_secret(void *unused) {
    (void)unused;
    return allocate((void *)16);
}

static void do_nothing(int number) {
    (void)number;
}

TEST(an_unlisted_register_opens_no_vault_to_root, .only = SDROB_BACKEND_PKU) {
    OK(sdrob_create(1, VAULT));
    const char *secret = (const char *)RUN(1, allocate_secret, NULL);
    CHECK(signal(SIGUSR1, do_nothing) != SIG_ERR);
    OK(raise(SIGUSR1));
    CHECK(!is_readable(secret));
}

TEST(the_proof_finds_a_lost_register, .only = SDROB_BACKEND_PKU) {
    locate_pkru();
    flaw = ZEROED;
    OK(sdrob_set(SDROB_SET_VAULT_KEYS, 0));
    EQUAL(sdrob_start(), SDROB_ERR_UNSUPPORTED);
    CHECK(strstr(sdrob_error_detail(), "after a signal, a domain wrote") != NULL);
    OK(sdrob_set(SDROB_SET_BACKEND, SDROB_BACKEND_AUTO));
    OK(sdrob_start());
    CHECK(!on_pku() && strstr(sdrob_fallback_reason(), "after a signal") != NULL);
    ROLLS_BACK(1, write_byte, (void *)&roots, SDROB_CAUSE_STORE);
}
