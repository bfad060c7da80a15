/* What this image inherits of the cache: whether to believe the state, and taking the items back.
 * recovery.h has the steps that follow estate_open. */
#ifndef ESTATE_H
#define ESTATE_H

#include "root/recovery/journal.h"

struct estate {
    bool follows; /* another image, or a killed process */
    struct ending ending;
    struct outcome outcome;
};
extern struct estate estate;

/* Reads the state and decides. Exits if faults keep coming although the cache starts empty. */
void estate_open(void);

/* After the last write: a later process must not take this one for killed. */
void estate_close(void);

#endif
