/* The faults that a domain can be told to make. */
#ifndef FAULTS_H
#define FAULTS_H

#define FAULTS                                                                                     \
    X(null_read)                                                                                   \
    X(read_past_file)                                                                              \
    X(division_by_zero)                                                                            \
    X(illegal_instruction)                                                                         \
    X(recursion)                                                                                   \
    X(smashed_stack)                                                                               \
    X(assertion)                                                                                   \
    X(store)                                                                                       \
    X(bad_gate_argument)                                                                           \
    X(unknown_gate)                                                                                \
    X(call_into_root)                                                                              \
    X(system_call)                                                                                 \
    X(loop)                                                                                        \
    X(loop_with_gates)                                                                             \
    X(loop_with_lock)

enum fault {
    FAULT_NONE,
#define X(name) FAULT_##name,
    FAULTS
#undef X
};

/* Like the domain's own code, these are built with the checks for `soft` and without for `pku`. */
void make_fault_soft(enum fault fault, void *address);
void make_fault_pku(enum fault fault, void *address);

#endif
