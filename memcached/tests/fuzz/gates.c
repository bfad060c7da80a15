/* fuzz-gates: a hostile domain, which calls any gates in any order, with any arguments and anything
 * in its exchange. script.h describes the input. With SDROB_FUZZ_TRACE, each result is printed. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "fuzz.h"
#include "script.h"

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

static const char *const gate_names[] = {
#define GATE(name, conditions, arguments) #name,
#include "gates.def"
#undef GATE
};

static bool tracing;
static long honest_gates;
static const struct step *next_step;
static size_t steps_left;
static long results[2];

/* The hostile domain's own memory. */
static struct {
    struct settings settings;
    char keys[512];
} scratch;

static item *held(const struct worker *w, size_t index) {
    return index < w->ledger.count ? w->ledger.items[index].item : NULL;
}

static long evaluate(struct operand operand) {
    const struct worker *w = current_worker;
    const struct exchange *x = w->exchange;
    const conn *c = w->conn;
#define BASE(name, expression) (uintptr_t)(expression),
    const uintptr_t bases[32] = {BASES};
#undef BASE
    return (long)(bases[operand.base % 32] +
                  ((uintptr_t)operand.offset << 8 * (operand.base / 32)));
}

static void set_field(uint8_t which, long value) {
    struct exchange *x = current_worker->exchange;
    if (which == PRETEND_BUFFER_SIZE && getenv("SDROB_FUZZ_PRETEND") != NULL) {
        current_worker->ledger.buffer.size = value;
        return;
    }
#define FIELD(name, member) {&(member), sizeof(member)},
    const struct iovec fields[] = {FIELDS}; /* NOLINT(bugprone-sizeof-expression) */
#undef FIELD
    const struct iovec *field = &fields[which % COUNT(fields)];
    memcpy(field->iov_base, &value, field->iov_len);
}

static void overwrite(bool in_scratch, uint16_t offset, long value) {
    char *memory = in_scratch ? (char *)&scratch : (char *)current_worker->exchange;
    size_t size = in_scratch ? sizeof(scratch) : sizeof(struct exchange);
    memcpy(memory + offset % (size - sizeof(value)), &value, sizeof(value));
}

static void call(size_t which, const struct operand *operands) {
    size_t gate = which % GATE_COUNT;
    long arguments[5];
    for (size_t i = 0; i < COUNT(arguments); i++)
        arguments[i] = evaluate(operands[i]);
    long result = monitor_call(gate, arguments);
    results[1] = results[0];
    results[0] = result;
    if (tracing)
        dprintf(STDOUT_FILENO, "%s %ld\n", gate_names[gate], result);
    if (which == GATE_finish)
        monitor_return();
}

/* The real domain code would crash on what the steps leave, so it does not get the connection back.
 */
static void take_over(void) {
    honest_gates = -1;
    monitor_replace_stack(&scratch, sizeof(scratch));
    while (steps_left > 0) {
        const struct step *step = next_step++;
        steps_left--;
        if (step->kind % STEP_KINDS == STEP_CALL)
            call(step->which, step->operands);
        else if (step->kind % STEP_KINDS == STEP_SET)
            set_field(step->which, evaluate(step->operands[0]));
        else
            overwrite(step->which % 2, step->operands[1].offset, evaluate(step->operands[0]));
    }
    monitor_roll_back();
}

long target_gate(size_t gate, long arguments[5]) {
    if (honest_gates < 0 || (gate != GATE_COUNT && honest_gates-- == 0))
        take_over();
    if (gate == GATE_COUNT)
        return 0;
    if (tracing)
        dprintf(STDOUT_FILENO, "honest %s\n", gate_names[gate]);
    return monitor_call(gate, arguments);
}

void target_refused(const char *reason) {
    if (tracing)
        dprintf(STDOUT_FILENO, "refused: %s\n", reason);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const struct script_header *header = (const struct script_header *)data;
    if (size < sizeof(*header))
        return 0;
    const uint8_t *request = data + sizeof(*header);
    size -= sizeof(*header);
    size_t request_size = header->request_size < size ? header->request_size : size;

    tracing = getenv("SDROB_FUZZ_TRACE") != NULL;
    honest_gates = header->honest_gates;
    next_step = (const struct step *)(request + request_size);
    steps_left = (size - request_size) / sizeof(struct step);
    results[0] = results[1] = 0;
    scratch.settings = settings;
    strncpy(scratch.keys, "key small medium chunked none", sizeof(scratch.keys));
    harness_run(request, request_size, header->as_datagram & 1);
    return 0;
}
