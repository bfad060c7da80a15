/* Protocol code counts into the exchange, without locks, and root collects the counts before each
 * reply. A rollback loses the counts since the last reply. */
#ifndef COUNTERS_H
#define COUNTERS_H

#include "root/base/worker.h"

void counters_collect(struct worker *w);

#endif
