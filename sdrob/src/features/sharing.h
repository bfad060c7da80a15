/* Counting the threads inside a shared domain or a vault, and what the first and the last must do.
 */
#ifndef SDROB_FEATURES_SHARING_H
#define SDROB_FEATURES_SHARING_H

#include "features/extras.h"

/* Each does nothing for a domain of another kind. */
bool rob_count_in(struct domain *domain);
void rob_count_out(struct context *context, bool failed);

#endif
