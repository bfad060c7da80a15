/* The lengths of x86-64 instructions, and where they refer to their own address. */
#ifndef SDROB_SCAN_DECODE_H
#define SDROB_SCAN_DECODE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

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

#endif
