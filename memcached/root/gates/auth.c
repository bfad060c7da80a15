/* Gates for authentication. Nothing else marks a connection as authenticated. */
#include <stdlib.h>
#include <string.h>

#include "root/base/check.h"

#include "authfile.h"
#include "root/gates/gates.h"
#include "root/gates/ledger.h"
#include "proto_text.h"

long gate_login(struct worker *w, const char *user, size_t user_size, const char *password,
                size_t password_size) {
    conn *c = w->conn;
    require(needs_file_login(c), "no login expected");
    require(in_read_buffer(c, user, user_size) && in_read_buffer(c, password, password_size),
            "credentials outside the request");
    if (authfile_check(user, user_size, password, password_size) != 1)
        return 0;
    c->authenticated = true;
    c->try_read_command = try_read_command_ascii;
    return 1;
}

/* As upstream, each SASL command first ends the previous login. */
static conn *begin_sasl(struct worker *w) {
    accept_protocol(w);
    require(settings.sasl && w->conn->protocol == binary_prot, "SASL is off");
    w->conn->authenticated = false;
    return w->conn;
}

/* The library reuses its buffers, perhaps before the response is sent. */
static bool keep_reply(struct worker *w, const char *reply, unsigned size) {
    char *copy = size > 0 ? malloc(size) : NULL;
    if (copy != NULL)
        memcpy(copy, reply, size);
    ledger_keep_buffer(w, copy, size);
    return size == 0 || copy != NULL;
}

long gate_sasl_open(struct worker *w) {
    conn *c = begin_sasl(w);
    int result = SASL_OK;
    if (c->sasl_conn == NULL) {
        const char *host = my_sasl_hostname[0] != '\0' ? my_sasl_hostname : NULL;
        result = sasl_server_new("memcached", NULL, host, NULL, NULL, NULL, 0, &c->sasl_conn);
    }
    if (result != SASL_OK)
        c->sasl_conn = NULL;
    w->exchange->conn.sasl_conn = c->sasl_conn;
    return result;
}

long gate_sasl_list(struct worker *w) {
    conn *c = begin_sasl(w);
    const char *list = NULL;
    unsigned size = 0;
    int result = c->sasl_conn == NULL
                     ? SASL_FAIL
                     : sasl_listmech(c->sasl_conn, NULL, "", " ", "", &list, &size, NULL);
    return keep_reply(w, list, result == SASL_OK ? size : 0) ? result : SASL_NOMEM;
}

/* The draft's key names the mechanism, and its value is the challenge. */
long gate_sasl_exchange(struct worker *w, bool first) {
    conn *c = begin_sasl(w);
    const item *draft = c->item;
    require(draft != NULL && !(draft->it_flags & ITEM_CHUNKED) && c->draft_left == 2 &&
                draft->nkey <= MAX_SASL_MECH_LEN,
            "no complete SASL challenge");
    require(first || c->sasl_started, "SASL step before its start");

    char mechanism[MAX_SASL_MECH_LEN + 1] = "";
    memcpy(mechanism, ITEM_key(draft), draft->nkey);
    unsigned size = draft->nbytes - 2;
    const char *value = c->challenge != NULL ? c->challenge : ITEM_data(draft);
    const char *challenge = size > 0 ? value : NULL;
    const char *reply = NULL;
    unsigned reply_size = 0;

    int result = SASL_FAIL;
    if (c->sasl_conn != NULL && first) {
        result = sasl_server_start(c->sasl_conn, mechanism, challenge, size, &reply, &reply_size);
        c->sasl_started = result == SASL_OK || result == SASL_CONTINUE;
    } else if (c->sasl_conn != NULL) {
        result = sasl_server_step(c->sasl_conn, challenge, size, &reply, &reply_size);
    }
    c->authenticated = result == SASL_OK;
    return keep_reply(w, reply, result == SASL_CONTINUE ? reply_size : 0) ? result : SASL_NOMEM;
}
