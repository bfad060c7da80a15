/* How a domain's libc reaches features/services.c. */
#include "base/services.h"
#include "features/requests.h"

long sdrob_current_service(enum sdrob_service service, long value, void *data, size_t size) {
    return rob_ask_monitor(service, value, (long)data, (long)size, 0, REQUEST_LIBC);
}
