#include "root/event/rollback.h"

#include <string.h>

#include "root/base/clock.h"
#include "root/event/farewell.h"
#include "root/gates/ledger.h"
#include "root/report/describe.h"
#include "root/report/limit.h"
#include "root/report/offenders.h"
#include "root/report/report.h"
#include "root/report/tally.h"

/* A domain that returned without finishing, or could not be entered, is treated like a fault. */
static struct sdrob_fault fault_of(const struct worker *w, int result) {
    if (result > 0)
        return *sdrob_last_fault();
    return (struct sdrob_fault){
        .udi = w->domain,
        .cause = SDROB_CAUSE_GATE,
        .reason = result < 0 ? sdrob_strerror(result) : "event not finished",
        .detected_ns = monotonic_ns(),
    };
}

void roll_back(struct worker *w, int result) {
    const conn *c = w->conn;
    /* Another worker may reuse the connection as soon as it is closed. */
    struct report report = {
        .fault = fault_of(w, result),
        .peer = c->request_addr,
        .command = describe_command(w),
    };
    if (c->transport == local_transport)
        report.peer.sin6_family = AF_UNIX;

    ledger_roll_back(w);
    /* Before the close, or the client could reconnect ahead of its ban. */
    if (IS_TCP(c->transport))
        offenders_note(&report.peer);
    farewell_begin(w);
    uint64_t latency = monotonic_ns() - report.fault.detected_ns;

    report.memory = describe_memory(w, &report.fault);
    memset(w->exchange, 0, sizeof(*w->exchange));
    w->classes_used = 0;
    report_rollback(&report);
    tally_rollback(report.fault.cause, latency);
    limit_note_rollback();
}
