#include "scan_decode.h"

#include <string.h>

/* What follows each opcode:
 *   .  nothing       m  ModRM             B  ModRM, 1 byte     Z  ModRM, 2 or 4 bytes
 *   b  1 byte        w  2 bytes           e  3 bytes           z  2 or 4 bytes
 *   v  2, 4 or 8     o  an address        j  a 32-bit branch   t  ModRM, and more if it is TEST
 *   p  a prefix      x  invalid, or an escape to another map */
static const char one_byte_map[] = "mmmmbzxxmmmmbzxx"
                                   "mmmmbzxxmmmmbzxx"
                                   "mmmmbzpxmmmmbzpx"
                                   "mmmmbzpxmmmmbzpx"
                                   "pppppppppppppppp"
                                   "................"
                                   "xxxmppppzZbB...."
                                   "bbbbbbbbbbbbbbbb"
                                   "BZxBmmmmmmmmmmmm"
                                   "..........x....."
                                   "oooo....bz......"
                                   "bbbbbbbbvvvvvvvv"
                                   "BBw.xxBZe.w..bx."
                                   "mmmmxxx.mmmmmmmm"
                                   "bbbbbbbbjjxb...."
                                   "p.pp..tt......mm";

static const char two_byte_map[] = "mmmmx.....x.xm.B"
                                   "mmmmmmmmmmmmmmmm"
                                   "xxxxxxxxmmmmmmmm"
                                   "......x.xxxxxxxx"
                                   "mmmmmmmmmmmmmmmm"
                                   "mmmmmmmmmmmmmmmm"
                                   "mmmmmmmmmmmmmmmm"
                                   "BBBBmmm.xxxxmmmm"
                                   "jjjjjjjjjjjjjjjj"
                                   "mmmmmmmmmmmmmmmm"
                                   "...mBmmm...mBmmm"
                                   "mmmmmmmmmmBmmmmm"
                                   "mmBmBBBm........"
                                   "mmmmmmmmmmmmmmmm"
                                   "mmmmmmmmmmmmmmmm"
                                   "mmmmmmmmmmmmmmmm";

struct decoder {
    uint8_t bytes[2 * ROB_INSTRUCTION_MAX]; /* padded, so that only the end needs a check */
    size_t at;
    size_t operand_size;
    size_t address_size;
};

bool rob_is_prefix(uint8_t byte) {
    return one_byte_map[byte] == 'p';
}

static void read_prefixes(struct decoder *decoder) {
    bool wide = false;
    for (; rob_is_prefix(decoder->bytes[decoder->at]); decoder->at++) {
        uint8_t prefix = decoder->bytes[decoder->at];
        wide = (prefix & 0xf8) == 0x48; /* REX.W counts only just before the opcode */
        if (prefix == 0x66)
            decoder->operand_size = 2;
        if (prefix == 0x67)
            decoder->address_size = 4;
    }
    if (wide)
        decoder->operand_size = 8;
}

static char form_in_map(struct decoder *decoder, size_t escape_size, int map) {
    uint8_t opcode = decoder->bytes[decoder->at + escape_size];
    decoder->at += escape_size + 1;
    switch (map) {
    case 0:
        return one_byte_map[opcode];
    case 1:
        return two_byte_map[opcode];
    case 2:
    case 5:
    case 6:
        return 'm';
    case 3:
        return 'B';
    default:
        return 'x';
    }
}

static char read_opcode(struct decoder *decoder) {
    uint8_t second = decoder->bytes[decoder->at + 1];
    switch (decoder->bytes[decoder->at]) {
    case 0x0f:
        if (second == 0x38 || second == 0x3a)
            return form_in_map(decoder, 2, second == 0x38 ? 2 : 3);
        return form_in_map(decoder, 1, 1);
    case 0xc5: /* two-byte VEX */
        return form_in_map(decoder, 2, 1);
    case 0xc4: /* three-byte VEX */
        return form_in_map(decoder, 3, second & 0x1f ? second & 0x1f : -1);
    case 0x62: /* EVEX */
        return form_in_map(decoder, 4, second & 0x07 ? second & 0x07 : -1);
    case 0x8f: /* POP, or AMD's XOP */
        return form_in_map(decoder, 0, second & 0x38 ? -1 : 0);
    default:
        return form_in_map(decoder, 0, 0);
    }
}

static void read_modrm(struct decoder *decoder, struct rob_instruction *instruction) {
    uint8_t modrm = decoder->bytes[decoder->at++];
    unsigned mode = modrm >> 6;
    unsigned base = modrm & 7;
    if (mode == 3)
        return;
    if (mode == 0 && base == 5)
        instruction->relative = decoder->at;
    if (base == 4)
        base = decoder->bytes[decoder->at++] & 7;
    if (mode == 1)
        decoder->at += 1;
    else if (mode == 2 || base == 5)
        decoder->at += 4;
}

static size_t immediate_size(const struct decoder *decoder, char form) {
    switch (form) {
    case 'b':
    case 'B':
        return 1;
    case 'w':
        return 2;
    case 'e':
        return 3;
    case 'j':
        return 4;
    case 'z':
    case 'Z':
        return decoder->operand_size == 2 ? 2 : 4;
    case 'v':
        return decoder->operand_size;
    case 'o':
        return decoder->address_size;
    default:
        return 0;
    }
}

bool rob_decode(const uint8_t *code, const uint8_t *end, struct rob_instruction *instruction) {
    struct decoder decoder = {.operand_size = 4, .address_size = 8};
    size_t available = (size_t)(end - code);
    if (available > ROB_INSTRUCTION_MAX)
        available = ROB_INSTRUCTION_MAX;
    memcpy(decoder.bytes, code, available);

    read_prefixes(&decoder);
    *instruction = (struct rob_instruction){.opcode = decoder.at};
    char form = read_opcode(&decoder);
    if (form == 't' && (decoder.bytes[decoder.at] & 0x30) != 0)
        form = 'm';
    else if (form == 't')
        form = decoder.bytes[decoder.at - 1] == 0xf6 ? 'B' : 'Z';

    if (form == 'j') {
        instruction->relative = decoder.at;
        instruction->branch = true;
    } else if (form == 'm' || form == 'B' || form == 'Z') {
        read_modrm(&decoder, instruction);
    }
    instruction->size = decoder.at + immediate_size(&decoder, form);
    return form != 'x' && instruction->size <= available;
}
