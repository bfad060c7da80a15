#ifndef ROLLBACK_H
#define ROLLBACK_H

#include "root/base/worker.h"

/* Gives back all that the domain held, ends its connection and reports. `result` is sdrob_run's. */
void roll_back(struct worker *w, int result);

#endif
