#ifndef VETO_H
#define VETO_H

#include "root/base/worker.h"

/* A damaged domain may do whatever its client could, and a client can change any key or flush the
 * cache. No model could tell that from a broken boundary. So the campaign stops a damaged domain at
 * just those valid requests that would change the model's keys, which start with "model:". */
bool would_upset_model(const struct worker *w, enum gate gate, long a, long b);

#endif
