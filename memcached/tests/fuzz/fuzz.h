/* The fuzzers run the whole server in their own process, with AddressSanitizer. monitor.c stands in
 * for the library, harness.c is the client, and each target supplies the last two functions. */
#ifndef FUZZ_H
#define FUZZ_H

#include "root/base/worker.h"

/* Sends the bytes on a new connection, or twice as a datagram, and returns when the server is done
 * with them. Aborts if anything is left behind. Then puts the cache and settings back. */
void harness_run(const uint8_t *bytes, size_t size, bool as_datagram);

/* The monitor's calls to the harness. The first may roll the event back. */
void harness_begin_event(const conn *c);
void harness_end_event(const conn *c);
void harness_passed_gate(size_t gate);

/* Calls a real gate. If that refuses, the event rolls back. */
long monitor_call(size_t gate, const long arguments[5]);
/* Each ends the event. */
void monitor_return(void) __attribute__((noreturn));
void monitor_roll_back(void) __attribute__((noreturn));
/* From now until the end of the event, the domain owns this block in place of its stack. */
void monitor_replace_stack(void *block, size_t size);

/* Called at the start of each event with gate GATE_COUNT, then for each gate that the server's own
 * domain code calls. */
long target_gate(size_t gate, long arguments[5]);
void target_refused(const char *reason);

#endif
