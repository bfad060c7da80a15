/* Functions that are private to upstream's memcached.c, for the gates. */
#ifndef EXPORTS_H
#define EXPORTS_H

bool upstream_rbuf_alloc(conn *c);
void upstream_rbuf_release(conn *c);
bool upstream_update_event(conn *c, int flags);
/* Sends once. `moved` says whether the queue of responses got any shorter. */
int upstream_transmit(conn *c, bool *moved);
int upstream_read_chunks(conn *c);
/* Closes the connection, at once or when its reads from extstore have returned. */
void upstream_close(conn *c);
void upstream_stop_gracefully(void);
/* The signal that has asked the main loop to stop, or 0. */
int upstream_stop_signal(void);
struct event_base *upstream_main_base(void);

#endif
