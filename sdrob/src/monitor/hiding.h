/* Memory of root's that no domain can read. It carries the key of parked memory, so it needs none
 * of its own. */
#ifndef SDROB_HIDING_H
#define SDROB_HIDING_H

#include <stddef.h>

int rob_hide(void *address, size_t size);
int rob_hide_stack(void);

#endif
