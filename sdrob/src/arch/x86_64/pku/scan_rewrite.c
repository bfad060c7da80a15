/* Rewrites loaded code so that it does the same without an unsafe sequence.
 *
 * Compilers emit such sequences by chance: in a displacement, or where one instruction ends in
 * 0f and the next is `add %ebp, %edi`. A displacement is changed by going through a stub, and the
 * addition has a second encoding. An instruction is touched only if the unwind table says that it
 * is in a function, and all of that function decodes: anything else may be data. */
#include "scan_rewrite.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include "scan_decode.h"

enum {
    PAGE = 4096,
    JUMP_SIZE = 5,
    FUNCTION_ALIGNMENT = 16
};
enum {
    CALL = 0xe8,
    JUMP = 0xe9,
    NOP = 0x90,
    RETURN = 0xc3,
    BREAKPOINT = 0xcc,
    INDIRECT = 0xff
};

static const char no_stub[] = "there is no room for a stub within its reach";
static const char not_writable[] = "the system does not let the process change its own code "
                                   "(MemoryDenyWriteExecute, or a security module)";

/* Bytes that are meant for the address `at`. */
struct code {
    const uint8_t *at;
    size_t size;
    uint8_t bytes[48];
};

static int32_t read_int32(const uint8_t *at) {
    int32_t value;
    memcpy(&value, at, sizeof value);
    return value;
}

/* Writing code */

static void emit(struct code *code, const void *bytes, size_t size) {
    memcpy(code->bytes + code->size, bytes, size);
    code->size += size;
}

/* Aims the displacement at `offset`, which belongs to the last instruction emitted. */
static bool aim(struct code *code, size_t offset, const uint8_t *target) {
    intptr_t distance = (intptr_t)target - (intptr_t)(code->at + code->size);
    int32_t displacement = (int32_t)distance;
    memcpy(code->bytes + offset, &displacement, sizeof displacement);
    return displacement == distance;
}

static bool emit_branch(struct code *code, uint8_t opcode, const uint8_t *target) {
    emit(code, (uint8_t[JUMP_SIZE]){opcode}, JUMP_SIZE);
    return aim(code, code->size - sizeof(int32_t), target);
}

static void pad(struct code *code, uint8_t byte, size_t size) {
    while (code->size < size)
        emit(code, &byte, 1);
}

/* The pages stay executable meanwhile, as they may hold this very code or mprotect. */
static const char *install(const struct code *code) {
    uint8_t *start = (uint8_t *)code->at - (uintptr_t)code->at % PAGE;
    size_t size = (size_t)(code->at - start) + code->size;
    if (mprotect(start, size, PROT_READ | PROT_WRITE | PROT_EXEC) != 0)
        return not_writable;
    memcpy((uint8_t *)code->at, code->bytes, code->size);
    return mprotect(start, size, PROT_READ | PROT_EXEC) == 0 ? NULL : not_writable;
}

/* An empty stub in a page of breakpoints, at most 1 GiB below `near`: above lie the places into
 * which the heap and the stack grow. */
static bool new_stub(const uint8_t *near, struct code *stub) {
    uint8_t *page = (uint8_t *)near - (uintptr_t)near % PAGE;
    for (size_t distance = PAGE; distance < (1U << 30) && distance < (uintptr_t)page;
         distance += distance < 512 * PAGE ? PAGE : 64 * PAGE) {
        uint8_t *mapped = mmap(page - distance, PAGE, PROT_READ | PROT_WRITE,
                               MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
        if (mapped != MAP_FAILED) {
            memset(mapped, BREAKPOINT, PAGE);
            *stub = (struct code){.at = mapped + FUNCTION_ALIGNMENT};
            return true;
        }
    }
    return false;
}

static const char *install_both(const struct code *stub, const struct code *site) {
    const char *problem = install(stub);
    return problem != NULL ? problem : install(site);
}

/* The target is loaded from a page that is not executable, because an address may itself contain
 * a sequence. */
static const char *divert(const uint8_t *function, void (*target)(void)) {
    struct code slot;
    struct code stub;
    struct code site = {.at = function};
    if (!new_stub(function, &slot) || !new_stub(function, &stub))
        return no_stub;
    memcpy((uint8_t *)slot.at, (const void *)&target, sizeof target);
    if (mprotect((uint8_t *)slot.at - FUNCTION_ALIGNMENT, PAGE, PROT_READ) != 0)
        return not_writable;
    emit(&stub, (uint8_t[6]){INDIRECT, 0x25}, 6);
    if (!aim(&stub, 2, slot.at) || !emit_branch(&site, JUMP, stub.at))
        return no_stub;
    return install_both(&stub, &site);
}

static const uint8_t *skip_endbr64(const uint8_t *function) {
    return memcmp(function, "\xf3\x0f\x1e\xfa", 4) == 0 ? function + 4 : function;
}

const char *rob_hook_function(const uint8_t *function, void (*hook)(void)) {
    /* The jump replaces the return and some of the padding after it. */
    const uint8_t *body = skip_endbr64(function);
    struct rob_instruction padding;
    if (*body != RETURN)
        return "its hook is not an empty function (a debugger may have a breakpoint there)";
    for (const uint8_t *at = body + 1; at < body + JUMP_SIZE; at += padding.size) {
        if (!rob_decode(at, at + ROB_INSTRUCTION_MAX, &padding))
            return "its hook is too short";
        const uint8_t *opcode = at + padding.opcode;
        if (*opcode != NOP && *opcode != BREAKPOINT && (opcode[0] != 0x0f || opcode[1] != 0x1f))
            return "its hook is too short";
    }
    return divert(body, hook);
}

/* Finding the instruction */

static const uint8_t *unwind_index(const Dl_info *object) {
    const uint8_t *base = object->dli_fbase;
    const Elf64_Ehdr *header = object->dli_fbase;
    const Elf64_Phdr *segments = (const Elf64_Phdr *)(base + header->e_phoff);
    Elf64_Addr first = 0;
    for (size_t i = header->e_phnum; i-- > 0;)
        if (segments[i].p_type == PT_LOAD)
            first = segments[i].p_vaddr - segments[i].p_offset;
    for (size_t i = 0; i < header->e_phnum; i++)
        if (segments[i].p_type == PT_GNU_EH_FRAME)
            return base + (segments[i].p_vaddr - first);
    return NULL;
}

/* Knows only the encodings that linkers use on x86-64: four bytes, signed and relative. */
static bool find_function(const Dl_info *object, const uint8_t *address, const uint8_t **start,
                          const uint8_t **end) {
    const uint8_t *index = unwind_index(object);
    if (index == NULL || memcmp(index, "\x01\x1b\x03\x3b", 4) != 0)
        return false;
    const uint8_t *entry = index + 12;
    for (int32_t left = read_int32(index + 8); left > 0; left--, entry += 8) {
        const uint8_t *range = index + read_int32(entry + 4) + 8;
        *start = index + read_int32(entry);
        *end = *start + read_int32(range + 4);
        if (range + read_int32(range) == *start && *start <= address && address < *end)
            return true;
    }
    return false;
}

/* The instruction that holds the address, if the whole function decodes. */
static const uint8_t *find_instruction(const uint8_t *start, const uint8_t *end,
                                       const uint8_t *address, struct rob_instruction *found) {
    const uint8_t *holder = NULL;
    struct rob_instruction instruction;
    for (const uint8_t *at = start; at < end; at += instruction.size) {
        if (!rob_decode(at, end, &instruction))
            return NULL;
        if (at <= address) {
            holder = at;
            *found = instruction;
        }
    }
    return holder;
}

/* The rewrites */

static int refuse_pkey_set(void) {
    errno = EPERM;
    return -1;
}

static const char *disable_pkey_set(const uint8_t *function, const uint8_t *wrpkru) {
    struct code trap = {.at = wrpkru};
    emit(&trap, "\x0f\x0b\xcc", ROB_SEQUENCE_SIZE); /* ud2 */
    const char *problem = install(&trap);
    if (problem != NULL)
        return problem;
    return divert(skip_endbr64(function), (void (*)(void))refuse_pkey_set);
}

/* The loader's lazy-binding code never asks for PKRU, and has no use for the flags. */
static const char *check_xrstor(const uint8_t *at, const struct rob_instruction *instruction) {
    struct code stub;
    struct code site = {.at = at};
    if (instruction->size < JUMP_SIZE || instruction->relative != 0)
        return "it is not of the form that glibc uses";
    if (!new_stub(at, &stub))
        return no_stub;
    emit(&stub, at, instruction->size);
    emit(&stub, rob_xrstor_check, sizeof rob_xrstor_check);
    if (!emit_branch(&stub, JUMP, at + instruction->size) || !emit_branch(&site, JUMP, stub.at))
        return no_stub;
    pad(&site, BREAKPOINT, instruction->size);
    return install_both(&stub, &site);
}

/* Calls stay where they are, so that return addresses still match the unwind table. */
static const char *change_displacement(const uint8_t *at,
                                       const struct rob_instruction *instruction) {
    const uint8_t *next = at + instruction->size;
    const uint8_t *target = next + read_int32(at + instruction->relative);
    const uint8_t *opcode = at + instruction->opcode;
    struct code stub;
    struct code site = {.at = at};
    bool in_reach;
    if (!new_stub(at, &stub))
        return no_stub;

    if (instruction->branch) {
        emit(&site, at, instruction->size);
        in_reach = aim(&site, instruction->relative, stub.at) && emit_branch(&stub, JUMP, target);
    } else if (opcode[0] == INDIRECT && opcode[1] == 0x15) {
        emit(&stub, at, instruction->size);
        stub.bytes[instruction->opcode + 1] = 0x25; /* call *target becomes jmp *target */
        pad(&site, NOP, instruction->size - JUMP_SIZE);
        in_reach = aim(&stub, instruction->relative, target) && emit_branch(&site, CALL, stub.at);
    } else {
        emit(&stub, at, instruction->size);
        in_reach = aim(&stub, instruction->relative, target) && emit_branch(&stub, JUMP, next) &&
                   emit_branch(&site, JUMP, stub.at);
        pad(&site, BREAKPOINT, instruction->size);
    }
    return in_reach ? install_both(&stub, &site) : no_stub;
}

static const char *reencode_addition(const uint8_t *at) {
    struct code site = {.at = at};
    emit(&site, "\x03\xfd", 2); /* add %ebp, %edi */
    return install(&site);
}

static const char *rewrite_genuine(const Dl_info *object, const struct rob_sequence *sequence,
                                   const uint8_t *at, const struct rob_instruction *instruction) {
    if (sequence->kind == ROB_XRSTOR && (uintptr_t)object->dli_fbase == getauxval(AT_BASE))
        return check_xrstor(at, instruction);
    if (sequence->kind == ROB_WRPKRU && object->dli_sname != NULL &&
        strcmp(object->dli_sname, "pkey_set") == 0)
        return disable_pkey_set(object->dli_saddr, at);
    return "the code really uses this instruction";
}

const char *rob_rewrite_sequence(const struct rob_sequence *sequence) {
    Dl_info object;
    const uint8_t *start;
    const uint8_t *end;
    struct rob_instruction instruction = {0};
    if (!dladdr(sequence->at, &object) || !find_function(&object, sequence->at, &start, &end))
        return "it is in no function of an unwind table, so it may be data";
    const uint8_t *at = find_instruction(start, end, sequence->at, &instruction);
    if (at == NULL)
        return "its function cannot be decoded";
    if (at + instruction.opcode == sequence->at)
        return rewrite_genuine(&object, sequence, at, &instruction);

    const uint8_t *next = at + instruction.size;
    if (sequence->kind == ROB_WRPKRU && next == sequence->at + 1 && next < end)
        return reencode_addition(next);
    if (instruction.relative != 0 && sequence->at < at + instruction.relative + sizeof(int32_t))
        return change_displacement(at, &instruction);
    return "it is part of an instruction that has no other form";
}
