/* `soft` is enforced by the checks in the domain's own code, and `off` by nothing. */
#include "backend/backends.h"
#include "base/backend.h"

int rob_soft_start(void) {
    rob_backend = (struct backend){.isolates = true, .checks_code = true};
    return SDROB_OK;
}

int rob_off_start(void) {
    rob_backend = (struct backend){.isolates = false};
    return SDROB_OK;
}
