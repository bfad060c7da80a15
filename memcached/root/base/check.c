#include "root/base/check.h"

#include "root/base/executable.h"
#include "proto_text.h"

void require_readable(const struct worker *w, const void *address, size_t size) {
    require(in_read_buffer(w->conn, address, size) || is_constant(address, size) ||
                sdrob_caller_owns(address, size),
            "bytes outside the request and the domain");
}

void require_key(const struct worker *w, const char *key, size_t size) {
    require(size <= KEY_MAX_LENGTH, "key too long");
    require_readable(w, key, size);
}

bool needs_file_login(const conn *c) {
    return c->try_read_command == try_read_command_asciiauth;
}

bool is_logged_in(struct worker *w) {
    const conn *c = w->conn;
    if (needs_file_login(c))
        return false;
    accept_protocol(w);
    return !settings.sasl || c->protocol == ascii_prot || c->authenticated;
}

/* A client chooses its protocol once, if its listener lets it, or with each datagram. */
void accept_protocol(struct worker *w) {
    conn *c = w->conn;
    enum protocol protocol = w->exchange->conn.protocol;
    if (likely(protocol == c->protocol))
        return;
    require(c->protocol == negotiating_prot || IS_UDP(c->transport), "change of protocol");
    require(protocol == ascii_prot || protocol == binary_prot, "unknown protocol");
    c->protocol = protocol;
    c->authenticated = false;
}

void accept_read_position(struct worker *w) {
    conn *c = w->conn;
    char *position = w->exchange->conn.rcurr;
    int unread = w->exchange->conn.rbytes;
    require(c->rbuf == NULL ? position == NULL && unread == 0
                            : in_read_buffer(c, position, (size_t)unread),
            "read position outside the buffer");
    c->rcurr = position;
    c->rbytes = unread;
}
