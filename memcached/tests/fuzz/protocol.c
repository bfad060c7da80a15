/* fuzz-protocol: client bytes, through the real parsers and the real gates. A sound parser never
 * makes a gate refuse, so here a refusal is a finding.
 *
 * Input: one byte (bit 0: send a datagram; the rest: if not 0, the most that one read returns),
 * then the client's bytes. */
#include <stdlib.h>

#include <sanitizer/common_interface_defs.h>

#include "fuzz.h"

static _Atomic size_t read_limit;

ssize_t __real_socket_read(int fd, void *to, size_t size);

ssize_t __wrap_socket_read(int fd, void *to, size_t size) {
    size_t limit = read_limit;
    return __real_socket_read(fd, to, limit > 0 && size > limit ? limit : size);
}

long target_gate(size_t gate, long arguments[5]) {
    return gate == GATE_COUNT ? 0 : monitor_call(gate, arguments);
}

void target_refused(const char *reason) {
    __sanitizer_report_error_summary(reason);
    abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size > 0) {
        read_limit = data[0] >> 1;
        harness_run(data + 1, size - 1, data[0] & 1);
    }
    return 0;
}
