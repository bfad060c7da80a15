#include <arpa/inet.h>
#include <dlfcn.h>
#include <inttypes.h>
#include <stdio.h>

#include "root/base/executable.h"
#include "root/base/options.h"
#include "root/report/report.h"

static void put_string(FILE *line, const char *name, const char *text) {
    fprintf(line, ",\"%s\":\"", name);
    for (; *text != '\0'; text++) {
        unsigned char byte = *text;
        if (byte < ' ' || byte > '~' || byte == '"' || byte == '\\')
            fprintf(line, "\\u%04x", byte);
        else
            fputc(byte, line);
    }
    fputc('"', line);
}

static void put_time(FILE *line, struct timespec time) {
    struct tm parts;
    char text[32];
    strftime(text, sizeof(text), "%FT%T", gmtime_r(&time.tv_sec, &parts));
    fprintf(line, ",\"time\":\"%s.%06ldZ\"", text, time.tv_nsec / 1000);
}

static void put_peer(FILE *line, const struct report *report) {
    const struct sockaddr_in6 *v6 = &report->peer;
    const struct sockaddr_in *v4 = (const struct sockaddr_in *)v6;
    char host[INET6_ADDRSTRLEN];
    if (report->transport == local_transport)
        put_string(line, "peer", "unix");
    else if (v6->sin6_family == AF_INET6)
        fprintf(line, ",\"peer\":\"[%s]:%u\"",
                inet_ntop(AF_INET6, &v6->sin6_addr, host, sizeof(host)), ntohs(v6->sin6_port));
    else if (v4->sin_family == AF_INET)
        fprintf(line, ",\"peer\":\"%s:%u\"", inet_ntop(AF_INET, &v4->sin_addr, host, sizeof(host)),
                ntohs(v4->sin_port));
    else
        put_string(line, "peer", "unknown");
}

/* Return addresses in the executable, as offsets of their calls. A smashed stack holds client
 * bytes, so anything else is left out. */
static size_t list_calls(const struct sdrob_fault *fault, uintptr_t *calls) {
    size_t count = 0;
    for (size_t i = 0; i < fault->depth; i++) {
        uintptr_t offset = executable_offset(fault->backtrace[i]);
        if (offset != 0)
            calls[count++] = offset - 1;
    }
    return count;
}

/* For a fault inside a library, "pc" is the server's call of it and "library" the place itself. */
static void put_code(FILE *line, const struct sdrob_fault *fault) {
    uintptr_t calls[SDROB_BACKTRACE_DEPTH];
    size_t count = list_calls(fault, calls);
    uintptr_t pc = executable_offset(fault->pc);
    Dl_info library;
    char place[256] = "";
    if (pc == 0 && dladdr(fault->pc, &library) != 0)
        snprintf(place, sizeof(place), "%s+0x%tx", library.dli_fname,
                 (const char *)fault->pc - (const char *)library.dli_fbase);
    put_string(line, "library", place);
    size_t first = pc == 0 && count > 0 ? 1 : 0;
    fprintf(line, ",\"pc\":\"0x%" PRIxPTR "\",\"backtrace\":[", first ? calls[0] : pc);
    for (size_t i = first; i < count; i++)
        fprintf(line, "%s\"0x%" PRIxPTR "\"", i > first ? "," : "", calls[i]);
    fputc(']', line);
}

void format_rollback(FILE *line, const struct report *report) {
    const struct sdrob_fault *fault = &report->fault;
    fputs("{\"event\":\"sdrob_rollback\"", line);
    put_time(line, report->time);
    put_peer(line, report);
    put_string(line, "command", report->command);
    put_string(line, "cause", sdrob_cause_name(fault->cause));
    put_string(line, "reason", fault->reason != NULL ? fault->reason : "");
    fprintf(line, ",\"address\":\"0x%" PRIxPTR "\"", (uintptr_t)fault->address);
    put_string(line, "memory", report->memory);
    put_code(line, fault);
    fputs("}\n", line);
}

void format_exit(FILE *line) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    fputs("{\"event\":\"sdrob_exit\"", line);
    put_time(line, now);
    fprintf(line, ",\"rollbacks\":%ld,\"window\":%ld}\n", options.max_rollbacks,
            options.rollback_window);
}
