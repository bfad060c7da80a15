#include "root/base/worker.h"

__thread struct worker *current_worker;
__thread struct exchange *current_exchange;
