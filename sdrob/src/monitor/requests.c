#include "monitor/requests.h"

#include <link.h>
#include <string.h>

#include "arch/arch.h"
#include "base/hooks.h"
#include "monitor/entry.h"
#include "monitor/rollback.h"

static struct {
    const char *base;
    size_t size;
} constants[16];
static size_t constant_count;

/* Only the program and this library: any other object might be unloaded. */
static int note_constants(struct dl_phdr_info *object, size_t size, void *seen) {
    (void)size;
    bool wanted = (*(int *)seen)++ == 0;
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        const char *base = as_pointer((long)(object->dlpi_addr + segment->p_vaddr));
        if (segment->p_type == PT_LOAD && range_holds(base, segment->p_memsz, constants, 1))
            wanted = true;
    }
    for (size_t i = 0; wanted && i < object->dlpi_phnum && constant_count < COUNT(constants); i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD && (segment->p_flags & (PF_R | PF_W)) == PF_R) {
            constants[constant_count].base =
                as_pointer((long)(object->dlpi_addr + segment->p_vaddr));
            constants[constant_count++].size = segment->p_memsz;
        }
    }
    return 0;
}

void rob_requests_start(void) {
    int seen = 0;
    dl_iterate_phdr(note_constants, &seen);
}

static bool is_static_text(const char *text) {
    for (size_t i = 0; i < constant_count; i++)
        if (range_holds(constants[i].base, constants[i].size, text, 1))
            return memchr(text, 0, constants[i].size - (size_t)(text - constants[i].base)) != NULL;
    return false;
}

static _Noreturn void fail(long cause, long address, long pc, long fp, const char *reason) {
    if (cause <= SDROB_CAUSE_NONE || cause >= SDROB_CAUSE_PEER)
        cause = SDROB_CAUSE_CONTROL_FLOW;
    struct place place = {as_pointer(pc), as_pointer(fp), callout_of(rob_self.current)->sp, NULL};
    rob_roll_back((enum sdrob_cause)cause, as_pointer(address), place,
                  is_static_text(reason) ? reason : NULL);
}

static long attend(const struct context *caller, long gate_result) {
    rob_self.attention = false;
    enum sdrob_cause verdict = rob_verdict(caller);
    if (verdict != SDROB_CAUSE_NONE)
        rob_roll_back_caller(verdict, NULL);
    return gate_result;
}

long rob_serve_domain(long a, long b, long c, long d, long e, long request) {
    switch (request) {
    case OP_FAIL:
        fail(a, b, c, d, as_pointer(e));
    case OP_ATTEND:
        return attend(rob_self.current, a);
    case OP_BAD_GATE:
        rob_roll_back_caller(SDROB_CAUSE_GATE, "no such gate");
    case OP_BAD_SWITCH:
        rob_roll_back_caller(SDROB_CAUSE_CONTROL_FLOW, "tampering with a switch of rights");
    default:
        if (rob_hooks.serve == NULL)
            rob_roll_back_caller(SDROB_CAUSE_CONTROL_FLOW, "unknown request to the monitor");
        return rob_hooks.serve(a, b, c, d, e, request);
    }
}
