/* Words for a rollback's log line. All are our own constants, so no byte from a client, and
 * therefore no value or credential, can reach the log. */
#ifndef DESCRIBE_H
#define DESCRIBE_H

#include "root/base/worker.h"

/* Call before the connection is closed. */
const char *describe_command(const struct worker *w);
const char *describe_memory(const struct worker *w, const struct sdrob_fault *fault);

#endif
