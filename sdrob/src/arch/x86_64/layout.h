/* Offsets that the assembly shares with base/state.h; registers.c asserts each. */
#ifndef SDROB_LAYOUT_H
#define SDROB_LAYOUT_H

/* struct rob_self */
#define SELF_STATE 0 /* two bytes: the system call selector, then in_domain */
#define SELF_IN_DOMAIN 1
#define SELF_ATTENTION 2
#define SELF_KEYED 3
#define SELF_PKRU_DOMAIN 4
#define SELF_PKRU_GATE 8
#define SELF_PKRU_SIGNAL 12
#define SELF_CURRENT 16

#define ERR_STATE (-17)
#define STATE_ROOT 0
#define STATE_DOMAIN 0x101

/* struct context */
#define CONTEXT_CHECKS 0
#define CONTEXT_ROOT_SP 48
#define CONTEXT_STACK_TOP 56
#define CONTEXT_GATES 64
#define CONTEXT_GATE_COUNT 72
#define CONTEXT_INLINE 80

/* The requests that the monitor itself serves. */
#define OP_FAIL 0
#define OP_ATTEND 1
#define OP_BAD_GATE 2
#define OP_BAD_SWITCH 3

#endif
