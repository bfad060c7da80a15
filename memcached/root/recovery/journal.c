#include "root/recovery/journal.h"

#include <assert.h>
#include <inttypes.h>
#include <stdio.h>

#include "root/base/clock.h"
#include "root/base/options.h"
#include "root/recovery/parts.h"
#include "root/recovery/state.h"
#include "root/recovery/backtrace.h"
#include "root/report/json.h"

static_assert(ENDING_CAUSES <= STATE_CAUSES, "the state counts each cause");

static unsigned count(const struct ending *ending, const struct outcome *outcome,
                      uint64_t pause_us) {
    struct state *state = state_edit();
    struct counts *counts = &state->counts;
    if (outcome->refused != NULL)
        counts->refused_upgrades++;
    else
        counts->by_cause[ending->cause]++;
    counts->kept += outcome->items.kept;
    counts->dropped += outcome->items.dropped;
    counts->on_extstore += outcome->items.on_extstore;
    counts->emptied += outcome->empty != NULL;
    if (pause_us != 0)
        counts->last_pause_us = pause_us;
    unsigned parts_off = (unsigned)state->past.parts_off;
    state_commit();
    return parts_off;
}

static void put_fault(struct json *line, const struct ending *ending) {
    const void *addresses[BACKTRACE_DEPTH] = {NULL};
    size_t depth = ending->cause < ENDING_KILLED ? backtrace_take(addresses) : 0;
    json_string(line, "thread", ending->thread);
    json_string(line, "origin", ending->sent ? "signal" : ending->in_event ? "client" : "server");
    json_peer(line, &ending->peer);
    json_hex(line, "address", ending->address);
    json_code(line, addresses[0], addresses + 1, depth > 0 ? depth - 1 : 0);
}

void journal_record(const struct ending *ending, const struct outcome *outcome) {
    uint64_t pause_us = ending->since_ns != 0 ? (monotonic_ns() - ending->since_ns) / 1000 : 0;
    unsigned parts_off = count(ending, outcome, pause_us);
    char parts[PARTS_TEXT_SIZE];
    struct json line;
    json_begin(&line, "sdrob_recovery");
    json_string(&line, "cause", ending_cause_name(ending->cause));
    put_fault(&line, ending);
    json_number(&line, "items_kept", outcome->items.kept);
    json_number(&line, "items_dropped", outcome->items.dropped);
    json_number(&line, "items_on_extstore", outcome->items.on_extstore);
    json_number(&line, "connections_kept", outcome->connections);
    json_number(&line, "pause_ms", (pause_us + 999) / 1000);
    if (parts_off != 0)
        json_string(&line, "switched_off", parts_text(parts_off, parts));
    if (outcome->empty != NULL)
        json_string(&line, outcome->gives_up ? "exit" : "empty", outcome->empty);
    if (outcome->refused != NULL)
        json_string(&line, "refused", outcome->refused);
    json_log(&line);
}

void recovery_stats(ADD_STAT add_stats, void *c) {
    struct counts counts;
    unsigned parts_off = state_counts(&counts);
    char text[STAT_KEY_LEN];
    uint64_t recoveries = 0;
    for (uint32_t cause = 0; cause < ENDING_UPGRADE; cause++)
        recoveries += counts.by_cause[cause];
    APPEND_STAT("sdrob_recover", "%s", recover_mode_names[options.recover]);
    APPEND_STAT("sdrob_hang_limit_ms", "%ld", options.hang_limit_ms);
    APPEND_STAT("sdrob_recoveries", "%" PRIu64, recoveries);
    for (uint32_t cause = 0; cause < ENDING_UPGRADE; cause++) {
        snprintf(text, sizeof(text), "sdrob_recoveries_%s", ending_cause_name(cause));
        APPEND_STAT(text, "%" PRIu64, counts.by_cause[cause]);
    }
    APPEND_STAT("sdrob_upgrades", "%" PRIu64, counts.by_cause[ENDING_UPGRADE]);
    APPEND_STAT("sdrob_refused_upgrades", "%" PRIu64, counts.refused_upgrades);
    APPEND_STAT("sdrob_recovered_items", "%" PRIu64, counts.kept);
    APPEND_STAT("sdrob_dropped_items", "%" PRIu64, counts.dropped);
    APPEND_STAT("sdrob_dropped_extstore_items", "%" PRIu64, counts.on_extstore);
    APPEND_STAT("sdrob_empty_starts", "%" PRIu64, counts.emptied);
    APPEND_STAT("sdrob_last_pause_ns", "%" PRIu64, counts.last_pause_us * 1000);
    APPEND_STAT("sdrob_parts_off", "%d", __builtin_popcount(parts_off));
    APPEND_STAT("sdrob_switched_off", "%s", parts_text(parts_off, text));
}
