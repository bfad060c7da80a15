#include "root/base/worker.h"

__thread struct worker *current_worker;
__thread struct exchange *current_exchange;

bool worker_make_exchange(struct worker *w) {
    current_exchange = w->exchange = sdrob_calloc(w->domain, 1, sizeof(*w->exchange));
    w->classes_used = 0;
    return w->exchange != NULL;
}
