#include "pku/thread.h"

#include <cpuid.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/testing.h"
#include "pkru.h"
#include "pku/scan_decode.h"

#define FEATURES_LEAF 7
#define XSAVE_LEAF 0xd
#define XSAVE_PKRU 9
#define PAGE_FAULT_WRITE 2
#define X87_EXCEPTION_PENDING 0x80

#define RSEQ_SIGNATURE 0x53053053
#define RSEQ_UNREGISTER 1
#define RSEQ_AREA_UNIT 32U

/* glibc has had these, and has registered an area, since 2.35. */
extern const ptrdiff_t glibc_rseq_offset __asm__("__rseq_offset") __attribute__((weak));
extern const unsigned glibc_rseq_size __asm__("__rseq_size") __attribute__((weak));

bool rob_cpu_has_keys(void) {
    unsigned a, b, features, d;
    return __get_cpuid_count(FEATURES_LEAF, 0, &a, &b, &features, &d) && (features & bit_OSPKE);
}

uint32_t rob_cpu_start_keys(void) {
#ifdef SDROB_TESTING
    extern bool rob_checks_pkru;
    rob_checks_pkru = defence_on("pkru_check");
#endif
    unsigned size, c, d;
    uint32_t pkru;
    __get_cpuid_count(XSAVE_LEAF, XSAVE_PKRU, &size, &rob_pkru_offset, &c, &d);
    __asm__ volatile("rdpkru" : "=a"(pkru) : "c"(0) : "rdx");
    return pkru;
}

/* The kernel writes the area at every preemption, under the thread's PKRU, and kills the thread if
 * it cannot. */
bool rob_cpu_unregister_rseq(void) {
    if (&glibc_rseq_size == NULL || glibc_rseq_size == 0)
        return true;
    char *thread_pointer;
    __asm__("movq %%fs:0, %0" : "=r"(thread_pointer));
    int32_t *area = (int32_t *)(thread_pointer + glibc_rseq_offset);
    int32_t cpu = area[1];
    if (cpu < 0)
        return true;
    /* The kernel wants the registered length, which __rseq_size understates. */
    unsigned rounded = (unsigned)round_up(glibc_rseq_size, RSEQ_AREA_UNIT);
    return syscall(SYS_rseq, area, rounded, RSEQ_UNREGISTER, RSEQ_SIGNATURE) == 0 ||
           syscall(SYS_rseq, area, glibc_rseq_size, RSEQ_UNREGISTER, RSEQ_SIGNATURE) == 0;
}

void rob_cpu_save_modes(struct float_modes *modes) {
    __asm__ volatile("stmxcsr %0; fnstcw %1" : "=m"(modes->mxcsr), "=m"(modes->x87));
}

/* Reading the modes costs much less than loading them. */
void rob_cpu_restore_modes(const struct float_modes *modes) {
    struct float_modes now;
    uint16_t status;
    rob_cpu_save_modes(&now);
    __asm__ volatile("fnstsw %0" : "=a"(status));
    if (now.mxcsr != modes->mxcsr || now.x87 != modes->x87 || (status & X87_EXCEPTION_PENDING))
        load_float_modes(modes);
}

bool rob_frame_wrote(const ucontext_t *frame) {
    return (frame->uc_mcontext.gregs[REG_ERR] & PAGE_FAULT_WRITE) != 0;
}

bool rob_redirect_errno(ucontext_t *frame, const void *address, int *slot) {
    enum {
        REX = 0x40,
        REX_W = 8,
        REX_R = 4,
        MOV_REGISTER = 0x89,
        MOV_IMMEDIATE = 0xc7
    };
    static const int by_number[] = {REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP,
                                    REG_RSI, REG_RDI, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                    REG_R12, REG_R13, REG_R14, REG_R15};
    greg_t *registers = frame->uc_mcontext.gregs;
    const uint8_t *code = as_pointer(registers[REG_RIP]);
    struct rob_instruction store;
    if (address != &errno || !rob_decode(code, code + ROB_INSTRUCTION_MAX, &store))
        return false;
    const uint8_t *opcode = code + store.opcode;
    unsigned rex = opcode > code && (opcode[-1] & 0xf0) == REX ? opcode[-1] : 0;
    if (*opcode == MOV_REGISTER && !(rex & REX_W))
        *slot = (int)registers[by_number[(opcode[1] >> 3 & 7) + (rex & REX_R ? 8 : 0)]];
    else if (*opcode == MOV_IMMEDIATE && !(rex & REX_W))
        memcpy(slot, code + store.size - sizeof *slot, sizeof *slot);
    else
        return false;
    registers[REG_RIP] += (greg_t)store.size;
    return true;
}
