/* The three commands that upstream adds for its test suite. They hold locks and references on
 * purpose, so they run whole in root. Only the debug build has them. */
#include <string.h>

#include "root/base/check.h"
#include "root/gates/gates.h"
#include "root/gates/response.h"

#include "proto_text.h"

static bool starts_with(const char *line, size_t size, const char *word) {
    return size > strlen(word) && memcmp(line, word, strlen(word)) == 0;
}

long gate_debug_command(struct worker *w, const char *line, size_t size) {
    require(in_read_buffer(w->conn, line, size) && size > 0 && line[size - 1] == '\n',
            "command outside the request");
    require(starts_with(line, size, "debugtime") || starts_with(line, size, "debugitem") ||
                starts_with(line, size, "misbehave"),
            "not a debug command");
    response_commit(w);
    process_command_ascii(w->conn, (char *)line, size);
    response_show_queue(w);
    return 0;
}
