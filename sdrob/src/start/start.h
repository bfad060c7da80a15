/* Starting the library, and the choice of back end. */
#ifndef SDROB_START_START_H
#define SDROB_START_START_H

#include <sdrob.h>

int rob_start(void);
int rob_set(enum sdrob_setting setting, long value);

#endif
