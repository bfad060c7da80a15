/* How code in a domain gives up. */
#include <stdlib.h>

#include "arch/arch.h"

void sdrob_fail(enum sdrob_cause cause, const void *address, const void *pc, const void *frame,
                const char *reason) {
    if (rob_self.in_domain)
        rob_ask_monitor(cause, (long)address, (long)pc, (long)frame, (long)reason, OP_FAIL);
    abort();
}
