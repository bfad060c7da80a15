#include "pkru.h"

#include <string.h>

#define XSAVE_PKRU 9
#define XSAVE_FEATURES_OFFSET 512

uint32_t rob_signal_pkru = NO_PKRU;
unsigned rob_pkru_offset;

#ifdef SDROB_TESTING
bool rob_checks_pkru = true;
#endif

/* The frame's list of features is no guide. Linux 6.12.0 to 6.12.4 on AMD leave PKRU out of it
 * whatever the register held, and every kernel writes the value itself. */
uint32_t rob_frame_pkru(const ucontext_t *frame) {
    uint32_t pkru;
    memcpy(&pkru, (const char *)frame->uc_mcontext.fpregs + rob_pkru_offset, sizeof pkru);
    return pkru;
}

/* Unless it is listed, sigreturn opens every key. */
void rob_frame_set_pkru(ucontext_t *frame, uint32_t pkru) {
    char *xsave = (char *)frame->uc_mcontext.fpregs;
    uint64_t features;
    memcpy(&features, xsave + XSAVE_FEATURES_OFFSET, sizeof features);
    features |= 1U << XSAVE_PKRU;
    memcpy(xsave + XSAVE_FEATURES_OFFSET, &features, sizeof features);
    memcpy(xsave + rob_pkru_offset, &pkru, sizeof pkru);
}
