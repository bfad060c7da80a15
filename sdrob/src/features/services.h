/* Root's side of base/services.h. */
#ifndef SDROB_FEATURES_SERVICES_H
#define SDROB_FEATURES_SERVICES_H

#include <stddef.h>

/* Trusts none of its arguments. Leaves root's errno as it was. */
long rob_serve_libc(long service, long value, void *data, size_t size);

#endif
