/* Stands in for pku/ in a build that leaves it out. */
#include "backend/backends.h"
#include "base/settings.h"

int rob_pku_start(long vault_keys, long wanted) {
    (void)vault_keys;
    (void)wanted;
    return rob_explain(SDROB_ERR_NO_KEYS,
                       "this build has no pku back end; protection keys are for x86-64");
}

int sdrob_key_count(void) {
    return 0;
}
