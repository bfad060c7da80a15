/* What to do when recoveries repeat. */
#ifndef POLICY_H
#define POLICY_H

#include "root/recovery/ending.h"
#include "root/recovery/state.h"

enum verdict {
    KEEP_ITEMS,
    START_EMPTY,
    GIVE_UP
};

/* Adds the fault to `past`, and may switch parts off there. */
enum verdict policy_judge(const struct ending *ending, struct past *past);

#endif
