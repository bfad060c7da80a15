#include "base/state.h"

__thread struct rob_self rob_self;
__thread struct sdrob_checks sdrob_checks
    __attribute__((aligned(64))) = {.size = SIZE_MAX, .stack_size = SIZE_MAX};
const struct sdrob_checks rob_root_checks = {.size = SIZE_MAX, .stack_size = SIZE_MAX};
pthread_mutex_t rob_lock = PTHREAD_MUTEX_INITIALIZER;
