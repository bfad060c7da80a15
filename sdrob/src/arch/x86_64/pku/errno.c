/* Steps over libc's stores to errno, which is root memory. */
#include "base/abi.h"

#include <string.h>
#include <ucontext.h>

/* The length of a ModRM byte with its SIB byte and displacement. */
static size_t operand_length(const uint8_t *modrm) {
    unsigned mode = modrm[0] >> 6;
    bool has_sib = (modrm[0] & 7) == 4;
    bool has_no_base = mode == 0 && (modrm[has_sib] & 7) == 5;
    return 1 + has_sib + (mode == 1 ? 1 : mode == 2 || has_no_base ? 4 : 0);
}

bool sdrob_redirect_errno(void *context, const void *address, int *slot) {
    enum {
        FS = 0x64,
        REX = 0x40,
        REX_R = 4,
        MOV_REGISTER = 0x89,
        MOV_IMMEDIATE = 0xc7
    };
    static const int by_number[] = {REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP,
                                    REG_RSI, REG_RDI, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                    REG_R12, REG_R13, REG_R14, REG_R15};
    if (address != &errno || !slot)
        return false;
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    const uint8_t *code = (const uint8_t *)registers[REG_RIP];
    code += *code == FS;
    unsigned rex = (*code & 0xf8) == REX ? *code++ : 0;
    unsigned opcode = *code++;
    if (opcode == MOV_REGISTER) {
        *slot = (int)registers[by_number[(*code >> 3 & 7) + (rex & REX_R ? 8 : 0)]];
        code += operand_length(code);
    } else if (opcode == MOV_IMMEDIATE) {
        code += operand_length(code);
        memcpy(slot, code, sizeof *slot);
        code += sizeof *slot;
    } else {
        return false;
    }
    registers[REG_RIP] = (greg_t)code;
    return true;
}
