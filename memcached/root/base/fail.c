#include "root/base/fail.h"

#include <sdrob.h>
#include <stdio.h>
#include <stdlib.h>
#include <sysexits.h>

void fail_to_start(const char *cause) {
    fprintf(stderr, "sdrob: %s\n", cause);
    exit(EX_OSERR);
}

void must(int sdrob_result) {
    if (sdrob_result != SDROB_OK)
        fail_to_start(sdrob_strerror(sdrob_result));
}
