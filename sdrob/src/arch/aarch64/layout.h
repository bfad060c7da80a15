/* Offsets that the assembly shares with base/state.h and features/cpu.h; C files assert each. */
#ifndef SDROB_LAYOUT_H
#define SDROB_LAYOUT_H

/* struct rob_self */
#define SELF_IN_DOMAIN 1
#define SELF_ATTENTION 2
#define SELF_CURRENT 16

#define ERR_STATE (-17)

/* struct context, which starts with its struct sdrob_checks */
#define CONTEXT_ROOT_SP 48
#define CONTEXT_STACK_TOP 56
#define CONTEXT_GATES 64 /* then their count */
#define CONTEXT_INLINE 80

/* struct callout */
#define CALLOUT_THREAD 16
#define CALLOUT_SP 32
#define CALLOUT_SIZE 48

/* struct registers */
#define REGISTERS_FP 80
#define REGISTERS_PC 88
#define REGISTERS_SP 96
#define REGISTERS_VECTORS 104
#define REGISTERS_FRAME 168
#define REGISTERS_SIZE 192

/* The requests that the monitor itself serves. */
#define OP_FAIL 0
#define OP_ATTEND 1
#define OP_BAD_GATE 2
#define OP_BAD_SWITCH 3

#endif
