/* Finding and removing the byte sequences that change PKRU. A hijacked domain can jump to any
 * executable byte, so a sequence counts wherever it starts, inside another instruction too. */
#ifndef SDROB_SCAN_H
#define SDROB_SCAN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#pragma GCC visibility push(hidden)

/* scan.c */

/* Makes every unsafe sequence in the process harmless, now and whenever the loader maps more code.
 * No other thread may be running. Returns 0, or -1 with the cause in `detail`. If a library that is
 * loaded later cannot be made safe, the process ends with a message before any of it runs. */
int sdrob_scan_start(char *detail, size_t size);

/* scan_match.c, shared with sdrob-inspect */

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

/* scan_decode.c */

#define ROB_INSTRUCTION_MAX 15

struct rob_instruction {
    size_t size;
    size_t opcode;   /* the offset of the first byte after the prefixes */
    size_t relative; /* the offset of a 32-bit displacement from the next instruction, or 0 */
    bool branch;     /* the displacement is a direct call's or jump's, not a memory operand's */
};

bool rob_is_prefix(uint8_t byte);

/* False if the bytes are not one whole x86-64 instruction that the decoder knows. */
bool rob_decode(const uint8_t *code, const uint8_t *end, struct rob_instruction *instruction);

/* scan_rewrite.c. Each returns NULL, or a static text that says why it cannot be done. */

/* Replaces the instruction that holds an unsafe sequence by code that does the same. */
const char *rob_rewrite_sequence(const struct rob_sequence *sequence);

/* Makes an empty function jump to the hook. */
const char *rob_hook_function(const uint8_t *function, void (*hook)(void));

#pragma GCC visibility pop

#endif
