/* The protection-key register, and its copy in a signal frame. */
#ifndef SDROB_PKRU_H
#define SDROB_PKRU_H

#include <stdbool.h>
#include <stdint.h>
#include <ucontext.h>

#define KEY_COUNT 16
#define NO_PKRU UINT32_MAX

/* Root's PKRU, or NO_PKRU while no keys are in use; and where XSAVE puts the register. */
extern uint32_t rob_signal_pkru;
extern unsigned rob_pkru_offset;

static inline uint32_t pkru_no_access(int key) {
    return 1U << (2 * key);
}

static inline uint32_t pkru_no_write(int key) {
    return 2U << (2 * key);
}

static inline uint32_t pkru_open(uint32_t pkru, int key) {
    return pkru & ~(pkru_no_access(key) | pkru_no_write(key));
}

/* Loads rob_self.gate_rights. */
void rob_load_gate_pkru(void);

uint32_t rob_frame_pkru(const ucontext_t *frame);
void rob_frame_set_pkru(ucontext_t *frame, uint32_t pkru);

#endif
