/* The pku back end: getting its keys, and what their faults mean. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/utsname.h>

#include "backend/backends.h"
#include "backend/pku/keys.h"
#include "base/backend.h"
#include "base/settings.h"
#include "base/testing.h"
#include "pkru.h"
#include "pku/scan.h"
#include "pku/thread.h"

/* A domain and its parent, each with a data domain. */
#define FEWEST_ORDINARY_KEYS 4

static unsigned allocated;

static int take_lowest(unsigned *keys) {
    int key = __builtin_ctz(*keys);
    *keys &= *keys - 1;
    return key;
}

/* Before 6.12 the kernel writes a signal frame under the interrupted code's PKRU. To try it
 * would end the process. */
static bool kernel_opens_signal_stack(void) {
    struct utsname system;
    if (uname(&system) != 0)
        return false;
    char *rest;
    long major = strtol(system.release, &rest, 10);
    long minor = *rest == '.' ? strtol(rest + 1, NULL, 10) : 0;
    return major > 6 || (major == 6 && minor >= 12);
}

static void stop(void) {
    while (allocated != 0)
        pkey_free(take_lowest(&allocated));
    rob_ordinary_keys = rob_vault_keys = 0;
    rob_signal_pkru = NO_PKRU;
}

static int harden(void) {
    char detail[DETAIL_SIZE];
    if (defence_on("scan") && sdrob_scan_start(detail, sizeof detail) != 0)
        return rob_explain(SDROB_ERR_UNSUPPORTED, "%s", detail);
    return SDROB_OK;
}

static int add_thread(struct thread *thread) {
    rob_keys_add_thread(thread);
    if (!rob_cpu_unregister_rseq())
        return rob_explain(SDROB_ERR_UNSUPPORTED, "unregistering rseq: %s", strerror(errno));
    return SDROB_OK;
}

/* So that sigreturn restores the register on every kernel. */
static void begin_signal(ucontext_t *frame) {
    rob_frame_set_pkru(frame, rob_frame_pkru(frame));
}

/* Root code in a thread older than the keys, or in a handler that the library does not wrap, starts
 * with them closed. */
static bool open_for_root(ucontext_t *frame, int key) {
    uint32_t pkru = rob_frame_pkru(frame);
    if (!(allocated & ~rob_vault_keys & 1U << key) || pkru_open(pkru, key) == pkru)
        return false;
    rob_frame_set_pkru(frame, pkru_open(pkru, key));
    return true;
}

static enum sdrob_cause judge_fault(const siginfo_t *info, ucontext_t *frame, bool in_domain) {
    if (info->si_code != SEGV_PKUERR)
        return SDROB_CAUSE_SEGV;
    if (!in_domain)
        return open_for_root(frame, (int)info->si_pkey) ? SDROB_CAUSE_NONE : SDROB_CAUSE_SEGV;
    if (!rob_frame_wrote(frame))
        return SDROB_CAUSE_SEGV;
    int *slot = rob_self.current->checks.errno_slot;
    return rob_redirect_errno(frame, info->si_addr, slot) ? SDROB_CAUSE_NONE : SDROB_CAUSE_STORE;
}

static const struct backend pku = {
    .isolates = true,
    .harden = harden,
    .stop = stop,
    .protect = pkey_mprotect,
    .add_thread = add_thread,
    .remove_thread = rob_keys_remove_thread,
    .after_fork = rob_keys_after_fork,
    .add_domain = rob_keys_add_domain,
    .remove_domain = rob_keys_remove_domain,
    .rights_changed = rob_keys_rights_changed,
    .enter = rob_keys_enter,
    .leave = rob_keys_leave,
    .begin_signal = begin_signal,
    .reach_current = rob_load_gate_pkru,
    .judge_fault = judge_fault,
};

static int explain_refusal(const char *call) {
    int error = errno;
    const char *cause = "this CPU, hypervisor or kernel offers none";
    if (rob_cpu_has_keys() && error == ENOSPC)
        cause = "other code in the process has taken them all";
    else if (rob_cpu_has_keys() || error == EPERM || error == EACCES)
        cause = "a seccomp filter refuses the calls for them, as Docker's does before version 23";
    return rob_explain(SDROB_ERR_NO_KEYS,
                       "the pku back end needs memory protection keys, and %s (%s: %s)", cause,
                       call, strerror(error));
}

/* Takes all keys now: only a thread itself can change its PKRU, and new threads inherit it. */
static int allocate_keys(long reserved, long wanted) {
    for (int key; (key = pkey_alloc(0, 0)) > 0;)
        allocated |= 1U << key;
    if (allocated == 0)
        return explain_refusal("pkey_alloc");
    if (pkey_mprotect(NULL, 0, PROT_NONE, 0) != 0)
        return explain_refusal("pkey_mprotect");
    int count = __builtin_popcount(allocated);
    long needed = reserved + (wanted > FEWEST_ORDINARY_KEYS ? wanted : FEWEST_ORDINARY_KEYS);
    if (count < needed)
        return rob_explain(SDROB_ERR_NO_KEYS,
                           "the pku back end needs %ld protection keys, and only %d are free",
                           needed, count);
    return SDROB_OK;
}

int rob_pku_start(long vault_keys, long wanted) {
    bool needs_signal_key = !kernel_opens_signal_stack();
    int result = allocate_keys(1 + needs_signal_key + vault_keys, wanted);
    if (result != SDROB_OK) {
        stop();
        return result;
    }
    uint32_t pkru = rob_cpu_start_keys();
    rob_ordinary_keys = allocated;
    rob_backend = pku;
    rob_backend.parking_tag = take_lowest(&rob_ordinary_keys);
    if (needs_signal_key)
        rob_backend.signal_tag = take_lowest(&rob_ordinary_keys);
    for (long i = 0; i < vault_keys; i++) {
        int key = take_lowest(&rob_ordinary_keys);
        rob_vault_keys |= 1U << key;
        if (defence_on("vault"))
            pkru |= pkru_no_access(key);
    }
    rob_signal_pkru = rob_self.gate_rights = pkru;
    rob_load_gate_pkru();
    return SDROB_OK;
}

int sdrob_key_count(void) {
    return __builtin_popcount(rob_ordinary_keys);
}
