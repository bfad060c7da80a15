/* Gates for verbose output and for the events that watchers receive. */
#include <stdio.h>
#include <string.h>

#include "root/base/check.h"
#include "root/gates/gates.h"
#include "root/gates/ledger.h"

long gate_print(struct worker *w, const char *text, size_t size) {
    require_readable(w, text, size);
    /* Without -v a client cannot make the server print, and so neither can its domain. */
    return settings.verbose > 0 ? (long)fwrite(text, 1, size, stderr) : 0;
}

const char *gate_error_text(int number) {
    require(number >= 0 && number < 4096, "unknown error number");
    return strerror(number);
}

long gate_log_failed_store(struct worker *w, const char *key, size_t size, int status,
                           int command) {
    require_key(w, key, size);
    require(status == TOO_LARGE || status == NO_MEMORY, "unknown result to log");
    /* Upstream's "ms" passes a pointer here; the logger prints "na" for what it does not know. */
    if (command < 0 || command > NREAD_PREPENDVIV)
        command = NREAD_PREPENDVIV + 1;
    LOGGER_LOG(w->thread->l, LOG_MUTATIONS, LOGGER_ITEM_STORE, NULL, status, command, key,
               (int)size, 0, 0, 0, w->conn->sfd);
    return 0;
}

long gate_log_deletion(struct worker *w, item *it, int command) {
    ledger_find(w, it);
    require(command == LOG_TYPE_DELETE || command == LOG_TYPE_META_DELETE, "unknown deletion");
    LOGGER_LOG(w->thread->l, LOG_DELETIONS, LOGGER_DELETIONS, it, command);
    return 0;
}
