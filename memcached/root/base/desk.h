/* Keeps a connection's input from the domains that serve other connections, on `pku`.
 *
 * Upstream's read buffer stays empty, and only stands for the connection's share of memory. During
 * an event, rbuf points instead to the worker's desk, which is its own domain's memory. Afterwards
 * the desk is wiped, and what was not parsed yet waits in hidden memory. A buffer too large for the
 * desk is a mapping that passes to the domain and back, since to copy it would take too long. */
#ifndef DESK_H
#define DESK_H

#include "root/base/worker.h"

#define DESK_SIZE UDP_READ_BUFFER_SIZE

/* Each fails only for want of memory. The connection's input is then lost, so it must be closed. */
bool desk_lay_input(struct worker *w);
bool desk_clear_input(struct worker *w, bool will_move);

/* Between events: where the connection's unparsed bytes are. The second is for a new connection
 * that has a read buffer, and gives NULL for want of memory. */
char *desk_waiting_input(const conn *c);
char *desk_room_for_input(conn *c, size_t size);

static inline bool desk_lay(struct worker *w) {
    return w->desk == NULL || desk_lay_input(w);
}

/* `will_move` says that the buffer is about to be replaced by a larger one. */
static inline bool desk_clear(struct worker *w, bool will_move) {
    return w->upstream_rbuf == NULL || desk_clear_input(w, will_move);
}

#endif
