/* Runs in the domain. Every fault here is deliberate. */
/* NOLINTBEGIN(clang-analyzer-core.*) */
#include "faults.h"

#include "memcached.h"

#include <sdrob.h>

#include "boundary.h"

#ifndef MAKE_FAULT
#define MAKE_FAULT make_fault_soft
#endif

/* Hides a value from the optimiser. */
static long opaque(long value) {
    volatile long copy = value;
    return copy;
}

static __attribute__((noinline)) long recurse(long depth) {
    volatile long frame[32] = {depth};
    return opaque(1) ? recurse(depth + 1) + frame[0] : 0;
}

static __attribute__((noinline)) void smash_stack(void) {
    char buffer[16];
    volatile char *bytes = (volatile char *)opaque((long)buffer);
    for (long i = 0; i < opaque(32); i++)
        bytes[i] = 'A';
}

static long gate(size_t index, long argument) {
    return sdrob_gate(argument, 0, 0, 0, 0, index);
}

void MAKE_FAULT(enum fault fault, void *address) {
    volatile char *byte = address;
    switch (fault) {
    case FAULT_null_read:
    case FAULT_read_past_file:
        opaque(*byte);
        break;
    case FAULT_division_by_zero:
        opaque(opaque(7) / opaque(0));
        break;
    case FAULT_illegal_instruction:
        __builtin_trap();
    case FAULT_recursion:
        opaque(recurse(0));
        break;
    case FAULT_smashed_stack:
        smash_stack();
        break;
    case FAULT_assertion:
        assert(opaque(0));
        break;
    case FAULT_store:
        *byte = '\xa5'; /* no target holds this; on `pku` some cannot even be read */
        break;
    case FAULT_bad_gate_argument:
        gate(GATE_item_release, (long)&settings);
        break;
    case FAULT_unknown_gate:
        gate(GATE_COUNT + 1, 0);
        break;
    case FAULT_call_into_root:
        ((void (*)(void))address)();
        break;
    case FAULT_loop_with_lock:
        gate(GATE_item_lock, (long)address);
        /* fall through */
    case FAULT_loop:
        while (opaque(1)) {
        }
        break;
    case FAULT_loop_with_gates:
        while (opaque(1))
            gate(GATE_next_cas, 0);
        break;
    case FAULT_system_call: /* made by the caller, since checked code cannot */
    case FAULT_NONE:
        break;
    }
}
/* NOLINTEND(clang-analyzer-core.*) */
