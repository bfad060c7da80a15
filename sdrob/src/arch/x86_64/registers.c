/* Registers, and the kernel's signal frame. */
#include <assert.h>
#include <string.h>

#include "arch/arch.h"
#include "pkru.h"

static_assert(offsetof(struct rob_self, syscall_selector) == SELF_STATE, "layout.h");
static_assert(offsetof(struct rob_self, in_domain) == SELF_IN_DOMAIN, "layout.h");
static_assert(offsetof(struct rob_self, attention) == SELF_ATTENTION, "layout.h");
static_assert(offsetof(struct rob_self, keyed) == SELF_KEYED, "layout.h");
static_assert(offsetof(struct rob_self, domain_rights) == SELF_PKRU_DOMAIN, "layout.h");
static_assert(offsetof(struct rob_self, gate_rights) == SELF_PKRU_GATE, "layout.h");
static_assert(offsetof(struct rob_self, signal_rights) == SELF_PKRU_SIGNAL, "layout.h");
static_assert(offsetof(struct rob_self, current) == SELF_CURRENT, "layout.h");
static_assert(offsetof(struct context, checks) == CONTEXT_CHECKS, "layout.h");
static_assert(offsetof(struct context, root_sp) == CONTEXT_ROOT_SP, "layout.h");
static_assert(offsetof(struct context, stack_top) == CONTEXT_STACK_TOP, "layout.h");
static_assert(offsetof(struct context, gates) == CONTEXT_GATES, "layout.h");
static_assert(offsetof(struct context, gate_count) == CONTEXT_GATE_COUNT, "layout.h");
static_assert(offsetof(struct context, entered_inline) == CONTEXT_INLINE, "layout.h");
/* NOLINTNEXTLINE(misc-redundant-expression): that they are equal is the point */
static_assert(SDROB_ERR_STATE == ERR_STATE, "layout.h");
static_assert(sizeof(struct sdrob_checks) == 48, "SET_CHECKS copies three vectors");

#define USER_CS 0x33
#define PLAIN_FLAGS 0x202

extern const char rob_signal_entered[], rob_continue[], rob_continue_end[];

const void *rob_callout_pc(const struct context *context) {
    const struct callout *callout = callout_of(context);
    const void *pc = callout->pc;
    if (pc == NULL && region_holds(context->stack, callout->sp, sizeof pc))
        memcpy(&pc, callout->sp, sizeof pc);
    return pc;
}

const void *rob_frame_pc(const ucontext_t *frame) {
    return as_pointer(frame->uc_mcontext.gregs[REG_RIP]);
}

const void *rob_frame_fp(const ucontext_t *frame) {
    return as_pointer(frame->uc_mcontext.gregs[REG_RBP]);
}

const void *rob_frame_sp(const ucontext_t *frame) {
    return as_pointer(frame->uc_mcontext.gregs[REG_RSP]);
}

const void *rob_frame_link(const ucontext_t *frame) {
    (void)frame;
    return NULL;
}

void rob_frame_load_modes(const ucontext_t *frame) {
    load_float_modes(
        &(struct float_modes){frame->uc_mcontext.fpregs->mxcsr, frame->uc_mcontext.fpregs->cwd});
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
            .lower_pkru = rob_self.keyed && rob_frame_pkru(frame) != rob_self.gate_rights,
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
        rob_frame_set_pkru(frame, rob_self.gate_rights);
}
