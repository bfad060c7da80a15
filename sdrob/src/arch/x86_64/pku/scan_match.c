/* Recognises the sequences, and the checks that make them safe. Opcodes are compared a byte at a
 * time and checks are kept as data, so that this code holds no sequence itself. */
#include "scan_match.h"

#include <string.h>

#include "scan_decode.h"

enum {
    ESCAPE = 0x0f,
    REPEAT = 0xf3,
    ANY = -1
};

/* XRSTOR loads PKRU only if bit 9 of %eax asks for it. */
const uint8_t rob_xrstor_check[9] = {
    0xa9, 0x00, 0x02, 0x00, 0x00, /* test $0x200, %eax */
    0x74, 0x02,                   /* jz 1f */
    0x0f, 0x0b,                   /* ud2; 1: */
};

/* The monitor compares the new PKRU with what its own record says that the thread should have. The
 * linker may relax the first instruction. */
static const short load_record[] = {0x4c, 0x8b, 0x15, ANY, ANY, ANY, ANY}; /* mov x(%rip), %r10 */
static const short name_record[] = {0x49, 0xc7, 0xc2, ANY, ANY, ANY, ANY}; /* mov $x, %r10 */
static const short compare_record[] = {
    0x64, 0x41, 0x3b, 0x42, ANY,      /* cmp %fs:x(%r10), %eax */
    0x0f, 0x85, ANY,  ANY,  ANY, ANY, /* jne */
};

#define LENGTH(array) (sizeof(array) / sizeof(array)[0])

static bool matches(const uint8_t *at, const uint8_t *end, const short *pattern, size_t size) {
    if ((size_t)(end - at) < size)
        return false;
    for (size_t i = 0; i < size; i++)
        if (pattern[i] != ANY && pattern[i] != at[i])
            return false;
    return true;
}

static bool wrpkru_is_checked(const uint8_t *at, const uint8_t *end) {
    at += ROB_SEQUENCE_SIZE;
    return (matches(at, end, load_record, LENGTH(load_record)) ||
            matches(at, end, name_record, LENGTH(name_record))) &&
           matches(at + LENGTH(load_record), end, compare_record, LENGTH(compare_record));
}

static bool xrstor_is_checked(const uint8_t *at, const uint8_t *end) {
    struct rob_instruction xrstor;
    return rob_decode(at, end, &xrstor) &&
           (size_t)(end - at) >= xrstor.size + sizeof rob_xrstor_check &&
           memcmp(at + xrstor.size, rob_xrstor_check, sizeof rob_xrstor_check) == 0;
}

static bool has_repeat_prefix(const uint8_t *from, const uint8_t *at) {
    for (size_t room = ROB_INSTRUCTION_MAX - ROB_SEQUENCE_SIZE;
         room > 0 && at > from && rob_is_prefix(at[-1]); room--)
        if (*--at == REPEAT)
            return true;
    return false;
}

bool rob_find_sequence(const uint8_t *from, const uint8_t *end, struct rob_sequence *found) {
    for (const uint8_t *at = from; end - at >= ROB_SEQUENCE_SIZE; at++) {
        at = memchr(at, ESCAPE, (size_t)(end - at) - (ROB_SEQUENCE_SIZE - 1));
        if (at == NULL)
            return false;
        bool in_memory = at[2] >> 6 != 3;
        unsigned operation = at[2] >> 3 & 7;
        if (at[1] == 0x01 && at[2] == 0xef)
            *found = (struct rob_sequence){at, ROB_WRPKRU, wrpkru_is_checked(at, end)};
        else if (at[1] == 0xae && in_memory && operation == 5)
            *found = (struct rob_sequence){at, ROB_XRSTOR, xrstor_is_checked(at, end)};
        else if (at[1] == 0xae && !in_memory && operation == 2 && has_repeat_prefix(from, at))
            *found = (struct rob_sequence){at, ROB_WRFSBASE, false};
        else
            continue;
        return true;
    }
    return false;
}

bool rob_sequence_is_safe(const struct rob_sequence *sequence, uint64_t address,
                          const struct rob_gate_list *gates) {
    if (!sequence->checked || sequence->kind != ROB_WRPKRU)
        return sequence->checked;
    int32_t distance;
    for (size_t offset = 0; offset + sizeof distance <= gates->size; offset += sizeof distance) {
        memcpy(&distance, gates->entries + offset, sizeof distance);
        if (gates->address + offset + (uint64_t)(int64_t)distance == address)
            return true;
    }
    return false;
}

const char *rob_sequence_name(enum rob_sequence_kind kind) {
    static const char *const names[] = {"WRPKRU", "XRSTOR", "WRFSBASE"};
    return names[kind];
}
