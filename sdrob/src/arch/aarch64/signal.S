/* The switch of rights that a signal makes. */
#include "macros.inc"

/* The handler of every signal that the library knows of: (number, info, context), on the signal
 * stack. */
INTERNAL rob_signal_entry
    LOCATE x10, rob_self
    ldrb w3, [x10, SELF_IN_DOMAIN]
    strb wzr, [x10, SELF_IN_DOMAIN]
    .globl rob_signal_entered
    .hidden rob_signal_entered
rob_signal_entered:
    b rob_handle_signal
END rob_signal_entry
