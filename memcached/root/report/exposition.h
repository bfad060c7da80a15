/* "stats sdrob" as Prometheus text. A statistic's name decides its series, so none is left out. */
#ifndef EXPOSITION_H
#define EXPOSITION_H

#include <stdio.h>

void exposition_write(FILE *out);

#endif
