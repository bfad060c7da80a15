#include "root/event/rollback.h"

#include "root/base/clock.h"
#include "root/report/describe.h"
#include "root/base/exports.h"
#include "root/gates/ledger.h"
#include "root/report/limit.h"
#include "root/report/offenders.h"
#include "root/report/report.h"
#include "root/report/tally.h"

static void drop_connection(struct worker *w) {
    conn *c = w->conn;
    c->rbytes = c->rbuf_filled = 0;
    c->rcurr = c->rbuf;
    c->close_reason = ERROR_CLOSE;
    if (handed_off(w)) {
        /* The thread that has the connection finds it dead, and gives it back to be closed. */
        shutdown(c->sfd, SHUT_RDWR);
        return;
    }
    if (IS_UDP(c->transport)) {
        /* All clients share the socket, so upstream only resets it, to wait for a new datagram. */
        c->close_after_write = false;
        upstream_update_event(c, EV_READ | EV_PERSIST);
    }
    upstream_close(c);
}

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
        .transport = c->transport,
        .command = describe_command(w),
    };

    ledger_roll_back(w);
    /* Before the close, or the client could reconnect ahead of its ban. */
    if (IS_TCP(report.transport))
        offenders_note(&report.peer);
    drop_connection(w);
    uint64_t latency = monotonic_ns() - report.fault.detected_ns;

    report.memory = describe_memory(w, &report.fault);
    if (result > 0)
        worker_make_exchange(w);
    report_rollback(&report);
    tally_rollback(report.fault.cause, latency);
    limit_note_rollback();
}
