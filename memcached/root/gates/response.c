#include "root/gates/response.h"

#include <string.h>

#include "root/base/check.h"
#include "root/base/executable.h"
#include "root/gates/ledger.h"

/* The bytes of an item that a client may see: its key, and its value if that follows in line. */
static bool in_item(const item *it, const void *address, size_t size) {
    if (!(it->it_flags & (ITEM_CHUNKED | ITEM_HDR)) &&
        likely(within(address, size, ITEM_data(it), (size_t)it->nbytes)))
        return true;
    return within(address, size, ITEM_key(it), it->nkey);
}

static __attribute__((cold)) void adopt_buffer(struct worker *w, mc_resp *resp, struct iovec part) {
    struct held_buffer *buffer = &w->ledger.buffer;
    require(buffer->data != NULL && resp->write_and_free == NULL &&
                within(part.iov_base, part.iov_len, buffer->data, buffer->size),
            "response points outside its own memory");
    resp->write_and_free = buffer->data;
    *buffer = (struct held_buffer){0};
}

/* Upstream marks a chunked value by a part that points at the item itself. */
static __attribute__((cold)) void accept_chunks(mc_resp *resp, const item *it, size_t index) {
    struct iovec part = resp->iov[index];
    require(it != NULL && part.iov_base == it && (it->it_flags & ITEM_CHUNKED) &&
                part.iov_len <= (size_t)it->nbytes,
            "chunked part is not the response's item");
    resp->chunked_data_iov = (uint8_t)index;
    resp->chunked_total = (int)part.iov_len;
}

/* The response must be empty. It stays so if a part is refused. */
static void accept_parts(struct worker *w, mc_resp *resp, const item *it) {
    const mc_resp *scratch = &w->exchange->resp;
    size_t count = scratch->iovcnt;
    size_t chunked = scratch->chunked_data_iov;
    size_t total = 0;
    require(count <= MC_RESP_IOVCOUNT, "too many parts in a response");

    for (size_t i = 0; i < count; i++) {
        struct iovec part = resp->iov[i] = scratch->iov[i];
        if (unlikely(i == chunked && i != 0)) {
            accept_chunks(resp, it, i);
        } else if (within(part.iov_base, part.iov_len, scratch->wbuf, WRITE_BUFFER_SIZE)) {
            char *own = resp->wbuf + ((const char *)part.iov_base - scratch->wbuf);
            resp->iov[i].iov_base = memcpy(own, part.iov_base, part.iov_len);
        } else if (!is_constant(part.iov_base, part.iov_len) &&
                   !(it != NULL && in_item(it, part.iov_base, part.iov_len))) {
            adopt_buffer(w, resp, part);
        }
        total += part.iov_len;
    }
    require(total <= INT_MAX, "response too long");
    resp->skip = untrusted_flag(&scratch->skip);
    resp->tosend = (int)total;
    resp->iovcnt = (uint8_t)count;
}

/* The parts that extstore has seen are final. Only constants, such as "END", may follow them. */
static __attribute__((cold)) void accept_trailer(const struct worker *w, mc_resp *resp) {
    const mc_resp *scratch = &w->exchange->resp;
    size_t count = scratch->iovcnt;
    require(count <= MC_RESP_IOVCOUNT, "too many parts in a response");
    while (resp->iovcnt < count) {
        struct iovec part = scratch->iov[resp->iovcnt];
        require(is_constant(part.iov_base, part.iov_len),
                "change to a response that waits for extstore");
        resp_add_iov(resp, part.iov_base, (int)part.iov_len);
    }
}

void response_commit(struct worker *w) {
    if (w->response_open) {
        mc_resp *resp = w->conn->resp;
        item *it = w->exchange->resp.item;
        w->response_open = false;
        if (it != NULL) {
            struct held_item *held = ledger_find_to_keep(w, it);
            resp->item = it;
            resp->item_hash = held->hash;
            ledger_forget(w, held);
        }
        if (likely(resp->io_pending == NULL))
            accept_parts(w, resp, it);
        else
            accept_trailer(w, resp);
    }
    ledger_release_all(w);
}

void response_commit_head(struct worker *w, const item *it) {
    mc_resp *resp = w->conn->resp;
    const mc_resp *scratch = &w->exchange->resp;
    accept_parts(w, resp, it);
    resp->noreply = untrusted_flag(&scratch->noreply);
    resp->binary_prot = untrusted_flag(&scratch->binary_prot);
}

static void copy_parked(mc_resp *to, const mc_resp *from, size_t size) {
    to->noreply = untrusted_flag(&from->noreply);
    to->mset_res = untrusted_flag(&from->mset_res);
    to->set_stale = untrusted_flag(&from->set_stale);
    to->wbytes = (int)size;
    memcpy(to->wbuf, from->wbuf, size);
}

void response_park(struct worker *w) {
    const mc_resp *scratch = &w->exchange->resp;
    size_t size = (size_t)scratch->wbytes;
    require(w->response_open && w->conn->resp->io_pending == NULL &&
                w->conn->resp->write_and_free == NULL && size <= WRITE_BUFFER_SIZE,
            "no response to keep for the value");
    w->response_open = false;
    copy_parked(w->conn->resp, scratch, size);
    ledger_release_all(w);
}

void response_resume(struct worker *w) {
    const mc_resp *resp = w->conn->resp;
    response_open(w);
    copy_parked(&w->exchange->resp, resp, (size_t)resp->wbytes);
}

void response_open(struct worker *w) {
    memset(&w->exchange->resp, 0, offsetof(mc_resp, request_id));
    w->response_open = true;
    w->facts_current = false;
    response_show_queue(w);
}

void response_show_queue(const struct worker *w) {
    struct exchange *x = w->exchange;
    x->conn.resp_head = w->conn->resp_head;
    x->conn.resp = w->conn->resp != NULL ? &x->resp : NULL;
}
