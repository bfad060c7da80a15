/* Finding the byte sequences that change PKRU; shared with sdrob-inspect. A hijacked domain can
 * jump to any executable byte, so a sequence counts wherever it starts, inside another instruction
 * too. */
#ifndef SDROB_SCAN_MATCH_H
#define SDROB_SCAN_MATCH_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define ROB_SEQUENCE_SIZE 3

/* WRFSBASE counts because the checks find the thread's record through %fs. */
enum rob_sequence_kind {
    ROB_WRPKRU,
    ROB_XRSTOR,
    ROB_WRFSBASE
};

struct rob_sequence {
    const uint8_t *at;
    enum rob_sequence_kind kind;
    bool checked; /* what follows has the form of a check */
};

/* The section in which the monitor lists its own WRPKRUs, as 32-bit self-relative offsets. */
#define ROB_GATE_SECTION "sdrob_wrpkru"

struct rob_gate_list {
    const uint8_t *entries;
    size_t size;
    uint64_t address; /* of the entries, once loaded */
};

/* The first sequence in [from, end). */
bool rob_find_sequence(const uint8_t *from, const uint8_t *end, struct rob_sequence *found);

/* A checked WRPKRU is safe only if it is the monitor's: in other code, nothing is known of the
 * record that it compares with, or of where it goes on a mismatch. */
bool rob_sequence_is_safe(const struct rob_sequence *sequence, uint64_t address,
                          const struct rob_gate_list *gates);

const char *rob_sequence_name(enum rob_sequence_kind kind);

/* What makes the XRSTOR before it safe. */
extern const uint8_t rob_xrstor_check[9];

#endif
