/* Runs in the domain, without checks: the points at which a fault can strike. The linker sends the
 * domain's gate calls here, and the traced `soft` image calls sdrob_store_hook. */
#include "points.h"

#include "memcached.h"

#include <sdrob.h>
#include <unistd.h>

#include "boundary.h"
#include "plan.h"

long __real_sdrob_gate(long a, long b, long c, long d, long e, size_t index);

/* `frame` is that of the outermost function that the product lacks. Only what lies above it is
 * damaged. */
static void point(unsigned kind, long *call, void *frame) {
    if (!(orders.points & kind))
        return;
    enum fault fault = __real_sdrob_gate((long)call, (long)frame, POINT_TOKEN, 0, 0, GATE_POINT);
    if (fault == FAULT_system_call)
        getppid();
    else if (fault != FAULT_NONE)
        orders.make_fault(fault, orders.address);
}

long __wrap_sdrob_gate(long a, long b, long c, long d, long e, size_t index) {
    long call[CALL_WORDS] = {a, b, c, d, e, (long)index};
    point(AT_GATES, call, __builtin_frame_address(0));
    call[0] = __real_sdrob_gate(call[0], call[1], call[2], call[3], call[4], call[5]);
    point(AT_GATES, call, __builtin_frame_address(0));
    return call[0];
}

/* The caller is a stub that keeps every register in its frame. The product has no such frame. */
void sdrob_store_hook(void) {
    void **frame = __builtin_frame_address(0);
    point(AT_STORES, NULL, *frame);
}
