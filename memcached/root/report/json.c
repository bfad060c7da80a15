#include "root/report/json.h"

#include <arpa/inet.h>
#include <dlfcn.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <time.h>

#include "root/base/executable.h"

/* After an overflow the size stays past the end, so the line is never logged. */
static __attribute__((format(printf, 2, 3))) void put(struct json *line, const char *format, ...) {
    if (line->size >= sizeof(line->text))
        return;
    va_list arguments;
    va_start(arguments, format);
    line->size +=
        vsnprintf(line->text + line->size, sizeof(line->text) - line->size, format, arguments);
    va_end(arguments);
}

void json_begin(struct json *line, const char *event) {
    struct timespec now;
    struct tm parts;
    char seconds[32];
    clock_gettime(CLOCK_REALTIME, &now);
    strftime(seconds, sizeof(seconds), "%FT%T", gmtime_r(&now.tv_sec, &parts));
    line->size = 0;
    put(line, "{\"event\":\"%s\",\"time\":\"%s.%06ldZ\"", event, seconds, now.tv_nsec / 1000);
}

void json_string(struct json *line, const char *name, const char *text) {
    put(line, ",\"%s\":\"", name);
    for (; *text != '\0'; text++) {
        unsigned char byte = *text;
        put(line, byte < ' ' || byte > '~' || byte == '"' || byte == '\\' ? "\\u%04x" : "%c", byte);
    }
    put(line, "\"");
}

void json_number(struct json *line, const char *name, uint64_t number) {
    put(line, ",\"%s\":%" PRIu64, name, number);
}

void json_hex(struct json *line, const char *name, uintptr_t number) {
    put(line, ",\"%s\":\"0x%" PRIxPTR "\"", name, number);
}

void json_peer(struct json *line, const struct sockaddr_in6 *peer) {
    const struct sockaddr_in *v4 = (const struct sockaddr_in *)peer;
    char host[INET6_ADDRSTRLEN];
    if (peer->sin6_family == AF_INET6)
        put(line, ",\"peer\":\"[%s]:%u\"",
            inet_ntop(AF_INET6, &peer->sin6_addr, host, sizeof(host)), ntohs(peer->sin6_port));
    else if (peer->sin6_family == AF_INET)
        put(line, ",\"peer\":\"%s:%u\"", inet_ntop(AF_INET, &v4->sin_addr, host, sizeof(host)),
            ntohs(v4->sin_port));
    else
        json_string(line, "peer", peer->sin6_family == AF_UNIX ? "unix" : "unknown");
}

/* The offset of the next call in the executable, or 0. A smashed stack holds client bytes, so any
 * other address is left out. */
static uintptr_t next_call(const void *const **returns, const void *const *end) {
    while (*returns < end) {
        uintptr_t offset = executable_offset(*(*returns)++);
        if (offset != 0)
            return offset - 1;
    }
    return 0;
}

/* For a fault inside a library, "pc" is the server's call of it and "library" the place itself. */
void json_code(struct json *line, const void *pc, const void *const *returns, size_t depth) {
    const void *const *end = returns + depth;
    uintptr_t offset = executable_offset(pc);
    Dl_info library;
    char place[256] = "";
    if (offset == 0 && dladdr(pc, &library) != 0)
        snprintf(place, sizeof(place), "%s+0x%tx", library.dli_fname,
                 (const char *)pc - (const char *)library.dli_fbase);
    json_string(line, "library", place);
    json_hex(line, "pc", offset != 0 ? offset : next_call(&returns, end));
    put(line, ",\"backtrace\":[");
    for (const char *comma = ""; (offset = next_call(&returns, end)) != 0; comma = ",")
        put(line, "%s\"0x%" PRIxPTR "\"", comma, offset);
    put(line, "]");
    json_string(line, "version", SDROB_RELEASE);
    json_string(line, "build_id", executable_build_id());
}

bool json_end(struct json *line) {
    put(line, "}\n");
    return line->size < sizeof(line->text);
}

bool json_log(struct json *line) {
    return json_end(line) && log_line(line->text, line->size);
}
