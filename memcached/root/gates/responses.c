/* Gates for a connection's queue of responses. */
#include "root/base/check.h"
#include "root/gates/gates.h"
#include "root/gates/ledger.h"
#include "root/gates/response.h"
#include "storage.h"

long gate_response_start(struct worker *w) {
    conn *c = w->conn;
    /* Each response answers at least one byte, so a runaway loop cannot use up the memory. */
    require(w->response_credit > 0, "more responses than requests");
    w->response_credit--;
    note_progress();
    response_commit(w);
    accept_protocol(w);
    if (unlikely(!resp_start(c)))
        return false;
    /* The parser moves on only after a request, and a multi-get has a response for each key. */
    const char *position = w->exchange->conn.rcurr;
    if (w->unfinished == NULL || position != w->request)
        w->unfinished = c->resp;
    w->request = position;
    response_open(w);
    return true;
}

/* Two gates in one, for a run of gets. */
long gate_response_start_get(struct worker *w, const char *key, size_t size) {
    if (unlikely(!gate_response_start(w)))
        return false;
    w->exchange->result.item = gate_item_get(w, key, size, LOOKUP_BUMP, 0);
    return true;
}

/* If the read misses, extstore's thread rewrites the response, and relies on this shape. */
static bool has_get_shape(const mc_resp *resp) {
    const protocol_binary_response_header *header = (const void *)resp->wbuf;
    if (resp->iovcnt == 0 || resp->iovcnt == MC_RESP_IOVCOUNT ||
        resp->iov[0].iov_base != resp->wbuf)
        return false;
    return !resp->binary_prot || (resp->iovcnt >= 2 && resp->iov[0].iov_len == sizeof(*header) &&
                                  resp->iov[1].iov_len == header->response.extlen);
}

long gate_response_from_storage(struct worker *w, item *it) {
    conn *c = w->conn;
    mc_resp *resp = c->resp;
    struct exchange *x = w->exchange;
    struct held_item *held = ledger_find_to_keep(w, it);
    require(w->thread->storage != NULL && (it->it_flags & ITEM_HDR), "item is not in extstore");
    require(w->response_open && resp->io_pending == NULL, "no response for the value");
    response_commit_head(w, it);
    require(has_get_shape(resp), "response does not fit a read from extstore");

    if (storage_get_item(w->thread, it, resp) != 0) {
        /* The response does not hold the item, so nothing may be left pointing into it. */
        resp_reset(resp);
        return -1;
    }
    held->lent = true;
    resp->io_pending->c = c;
    conn_resp_suspend(c, resp);
    x->resp.iovcnt = resp->iovcnt;
    x->resp.io_pending = &x->io;
    return 0;
}

long gate_responses_discard(struct worker *w) {
    conn *copy = &w->exchange->conn;
    /* Only reads that have not yet gone to extstore's threads can be taken back. */
    require(!w->inherited_io, "responses discarded while extstore writes to them");
    w->response_open = false;
    w->unfinished = NULL;
    ledger_release_all(w);
    conn_release_items(w->conn);
    copy->item = NULL;
    copy->resps_suspended = w->conn->resps_suspended;
    response_show_queue(w);
    return 0;
}
