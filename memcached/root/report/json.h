/* Building one line of the log: json_begin, any fields, then json_log. Nothing here allocates or
 * blocks. Names must be our own constants; values are escaped. */
#ifndef JSON_H
#define JSON_H

#include <netinet/in.h>
#include <stddef.h>
#include <stdint.h>

#include "root/report/log.h"

struct json {
    size_t size;
    char text[LOG_LINE_SIZE];
};

/* Starts the line with "event" and "time". */
void json_begin(struct json *line, const char *event);
void json_string(struct json *line, const char *name, const char *text);
void json_number(struct json *line, const char *name, uint64_t number);
void json_hex(struct json *line, const char *name, uintptr_t number);

/* "peer": an address of either family with its port, "unix" or "unknown". */
void json_peer(struct json *line, const struct sockaddr_in6 *peer);

/* "library", "pc" and "backtrace", from a place and the return addresses behind it, and the
 * "version" and "build_id" that they are to be read against. */
void json_code(struct json *line, const void *pc, const void *const *returns, size_t depth);

/* Ends the line. False if it was too long. */
bool json_end(struct json *line);

/* Ends the line and queues it. False if it was dropped: too long, or the queue is full. */
bool json_log(struct json *line);

#endif
