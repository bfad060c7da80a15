/* The gate that ends an event: root takes back what checks out of the connection's copy. */
#include "root/base/check.h"
#include "root/gates/counters.h"
#include "root/gates/gates.h"
#include "root/gates/response.h"

/* The parser's own memory between events. No code in root reads it, so any value will do. */
static void keep_parser_state(conn *c, const conn *copy) {
    c->substate = copy->substate;
    c->cmd = copy->cmd;
    c->cas = copy->cas;
    c->opaque = copy->opaque;
    c->keylen = copy->keylen;
    c->binary_header = copy->binary_header;
    c->rlbytes = copy->rlbytes;
    c->sbytes = copy->sbytes;
    c->close_after_write = untrusted_flag(&copy->close_after_write);
    if (needs_file_login(c))
        c->sasl_started = untrusted_flag(&copy->sasl_started);
}

/* The states in which upstream's machine stops. */
static bool can_rest_in(const conn *c, enum conn_states state) {
    if (state == conn_io_queue)
        return c->resps_suspended > 0;
    return state == conn_read || state == conn_new_cmd || state == conn_nread ||
           state == conn_swallow || state == conn_mwrite || state == conn_closing;
}

long gate_finish(struct worker *w) {
    conn *c = w->conn;
    const conn *copy = &w->exchange->conn;
    enum conn_states state = handed_off(w) ? conn_watch : copy->state;
    enum close_reasons reason = copy->close_reason;
    require(handed_off(w) || can_rest_in(c, state), "connection left in a wrong state");
    require((unsigned)reason <= SHUTDOWN_CLOSE, "unknown reason to close");
    accept_protocol(w);
    accept_read_position(w);
    if (state == conn_nread)
        response_park(w);
    else
        response_commit(w);
    counters_collect(w);

    keep_parser_state(c, copy);
    c->close_reason = reason;
    if (copy->last_cmd_time != c->last_cmd_time)
        c->last_cmd_time = current_time;
    /* The domain may end a SASL login, never begin one. */
    if (c->protocol == binary_prot && !untrusted_flag(&copy->authenticated))
        c->authenticated = false;
    if (!handed_off(w))
        c->state = state;
    w->unmet |= UNFINISHED;
    return 0;
}
