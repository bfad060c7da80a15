/* The C half of wipe.S and syscall.S. */
#include <linux/audit.h>

#include "arch/features.h"

void rob_wipe_registers(int level);
long rob_syscall_as_domain(const long call[7]);

void rob_cpu_wipe(void) {
    __builtin_cpu_init();
    rob_wipe_registers(__builtin_cpu_supports("avx512f") ? 2 : __builtin_cpu_supports("avx") != 0);
}

bool rob_frame_make_syscall(ucontext_t *frame, const siginfo_t *info) {
    if (info->si_arch != AUDIT_ARCH_X86_64)
        return false;
    greg_t *registers = frame->uc_mcontext.gregs;
    const long call[7] = {info->si_syscall,   registers[REG_RDI], registers[REG_RSI],
                          registers[REG_RDX], registers[REG_R10], registers[REG_R8],
                          registers[REG_R9]};
    registers[REG_RAX] = rob_syscall_as_domain(call);
    return true;
}
