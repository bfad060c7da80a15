/* Registers, and the kernel's signal frame. */
#include "monitor.h"

#include <assert.h>
#include <cpuid.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static_assert(offsetof(struct rob_self, syscall_selector) == SELF_STATE, "layout.h");
static_assert(offsetof(struct rob_self, in_domain) == SELF_IN_DOMAIN, "layout.h");
static_assert(offsetof(struct rob_self, attention) == SELF_ATTENTION, "layout.h");
static_assert(offsetof(struct rob_self, keyed) == SELF_KEYED, "layout.h");
static_assert(offsetof(struct rob_self, pkru_domain) == SELF_PKRU_DOMAIN, "layout.h");
static_assert(offsetof(struct rob_self, pkru_gate) == SELF_PKRU_GATE, "layout.h");
static_assert(offsetof(struct rob_self, pkru_signal) == SELF_PKRU_SIGNAL, "layout.h");
static_assert(offsetof(struct rob_self, current) == SELF_CURRENT, "layout.h");
static_assert(offsetof(struct context, checks) == CONTEXT_CHECKS, "layout.h");
static_assert(offsetof(struct context, root_sp) == CONTEXT_ROOT_SP, "layout.h");
static_assert(offsetof(struct context, stack_top) == CONTEXT_STACK_TOP, "layout.h");
static_assert(offsetof(struct context, gates) == CONTEXT_GATES, "layout.h");
static_assert(offsetof(struct context, gate_count) == CONTEXT_GATE_COUNT, "layout.h");
static_assert(offsetof(struct context, entered_inline) == CONTEXT_INLINE, "layout.h");
static_assert(offsetof(struct registers, fp) == REGISTERS_FP, "layout.h");
static_assert(offsetof(struct registers, r12) == REGISTERS_R12, "layout.h");
static_assert(offsetof(struct registers, sp) == REGISTERS_SP, "layout.h");
static_assert(offsetof(struct registers, pc) == REGISTERS_PC, "layout.h");
static_assert(sizeof(struct registers) == REGISTERS_SIZE, "layout.h");
static_assert(sizeof(struct sdrob_checks) == 48, "SET_CHECKS copies three vectors");

#define XSAVE_LEAF 0xd
#define XSAVE_PKRU 9
#define XSAVE_FEATURES_OFFSET 512
#define PAGE_FAULT_WRITE 2
#define USER_CS 0x33
#define PLAIN_FLAGS 0x202

#define RSEQ_SIGNATURE 0x53053053
#define RSEQ_UNREGISTER 1
#define RSEQ_AREA_UNIT 32U

#pragma GCC visibility push(hidden)
extern const char rob_signal_entered[], rob_continue[], rob_continue_end[];
void rob_wipe_registers(int level);
long rob_syscall_as_domain(const long call[7]);
#pragma GCC visibility pop

/* glibc has had these, and has registered an area, since 2.35. */
extern const ptrdiff_t glibc_rseq_offset __asm__("__rseq_offset") __attribute__((weak));
extern const unsigned glibc_rseq_size __asm__("__rseq_size") __attribute__((weak));

static unsigned pkru_offset;
static int vector_level;

#ifdef SDROB_TESTING
__attribute__((visibility("hidden"))) bool rob_checks_pkru = true;
#endif

void rob_cpu_start(void) {
#ifdef SDROB_TESTING
    rob_checks_pkru = defence_on("pkru_check");
#endif
    unsigned size, unused_c, unused_d;
    if (!__get_cpuid_count(XSAVE_LEAF, XSAVE_PKRU, &size, &pkru_offset, &unused_c, &unused_d))
        pkru_offset = 0;
    __builtin_cpu_init();
    if (__builtin_cpu_supports("avx512f"))
        vector_level = 2;
    else if (__builtin_cpu_supports("avx"))
        vector_level = 1;
}

uint32_t rob_cpu_pkru(void) {
    uint32_t pkru;
    __asm__ volatile("rdpkru" : "=a"(pkru) : "c"(0) : "rdx");
    return pkru;
}

void rob_cpu_wipe(void) {
    rob_wipe_registers(vector_level);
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

void rob_cpu_load_modes(const struct float_modes *modes) {
    __asm__ volatile("fnclex; ldmxcsr %0; fldcw %1" : : "m"(modes->mxcsr), "m"(modes->x87));
}

const void *rob_frame_pc(const ucontext_t *frame) {
    return as_pointer(frame->uc_mcontext.gregs[REG_RIP]);
}

const void *rob_frame_fp(const ucontext_t *frame) {
    return as_pointer(frame->uc_mcontext.gregs[REG_RBP]);
}

bool rob_frame_wrote(const ucontext_t *frame) {
    return (frame->uc_mcontext.gregs[REG_ERR] & PAGE_FAULT_WRITE) != 0;
}

uint32_t rob_frame_pkru(const ucontext_t *frame) {
    const char *xsave = (const char *)frame->uc_mcontext.fpregs;
    uint64_t features;
    uint32_t pkru = 0;
    memcpy(&features, xsave + XSAVE_FEATURES_OFFSET, sizeof features);
    if (features & (1U << XSAVE_PKRU))
        memcpy(&pkru, xsave + pkru_offset, sizeof pkru);
    return pkru;
}

void rob_frame_set_pkru(ucontext_t *frame, uint32_t pkru) {
    char *xsave = (char *)frame->uc_mcontext.fpregs;
    uint64_t features;
    memcpy(&features, xsave + XSAVE_FEATURES_OFFSET, sizeof features);
    features |= 1U << XSAVE_PKRU;
    memcpy(xsave + XSAVE_FEATURES_OFFSET, &features, sizeof features);
    memcpy(xsave + pkru_offset, &pkru, sizeof pkru);
}

void rob_frame_load_modes(const ucontext_t *frame) {
    struct float_modes modes = {frame->uc_mcontext.fpregs->mxcsr, frame->uc_mcontext.fpregs->cwd};
    rob_cpu_load_modes(&modes);
}

static bool frame_between(const ucontext_t *frame, uintptr_t start, uintptr_t end) {
    return (uintptr_t)rob_frame_pc(frame) - start < end - start;
}

bool rob_frame_in_signal_entry(const ucontext_t *frame) {
    return frame_between(frame, (uintptr_t)rob_signal_entry, (uintptr_t)rob_signal_entered) &&
           !(rob_self.keyed && (rob_frame_pkru(frame) & pkru_no_write(0)));
}

bool rob_frame_in_continue(const ucontext_t *frame) {
    return frame_between(frame, (uintptr_t)rob_continue, (uintptr_t)rob_continue_end);
}

void rob_frame_continue_domain(ucontext_t *frame, struct continuation *continuation) {
    greg_t *registers = frame->uc_mcontext.gregs;
    if (!rob_frame_in_continue(frame)) {
        /* Within a switch, in_domain is set while PKRU is still or already root's. */
        *continuation = (struct continuation){
            .lower_pkru = rob_self.keyed && rob_frame_pkru(frame) != rob_self.pkru_gate,
            .rax = registers[REG_RAX],
            .rcx = registers[REG_RCX],
            .rdx = registers[REG_RDX],
            .r10 = registers[REG_R10],
            .rip = registers[REG_RIP],
            .flags = registers[REG_EFL],
            .rsp = registers[REG_RSP],
        };
    }
    registers[REG_RIP] = (greg_t)rob_continue;
    registers[REG_RSP] = (greg_t)continuation;
    registers[REG_EFL] = PLAIN_FLAGS;
    registers[REG_CSGSFS] = (registers[REG_CSGSFS] & ~(greg_t)0xffff) | USER_CS;
    if (rob_self.keyed)
        rob_frame_set_pkru(frame, rob_self.pkru_gate);
}

void rob_frame_make_syscall(ucontext_t *frame, long number) {
    greg_t *registers = frame->uc_mcontext.gregs;
    const long call[7] = {number,
                          registers[REG_RDI],
                          registers[REG_RSI],
                          registers[REG_RDX],
                          registers[REG_R10],
                          registers[REG_R8],
                          registers[REG_R9]};
    registers[REG_RAX] = rob_syscall_as_domain(call);
}
