/* Responses of all a worker's connections share memory, so they stay in root. The domain builds one
 * at a time in its exchange, and a commit checks it and moves it to the connection's queue. */
#ifndef RESPONSE_H
#define RESPONSE_H

#include "root/base/worker.h"

/* Commits the open response, if any, and gives back what the domain held to build it. */
void response_commit(struct worker *w);

/* Commits the open response's first parts, which may point into `it`, and leaves it open. */
void response_commit_head(struct worker *w, const item *it);

/* A storage command keeps its response open while it waits for its value, across events. */
void response_park(struct worker *w);
void response_resume(struct worker *w);

/* Opens an empty response for the tail of the queue. */
void response_open(struct worker *w);

/* Tells the domain whether responses are queued. */
void response_show_queue(const struct worker *w);

#endif
