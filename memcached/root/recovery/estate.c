#include "root/recovery/estate.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/random.h>
#include <sysexits.h>

#include "root/base/clock.h"
#include "root/base/fail.h"
#include "root/base/options.h"
#include "root/recovery/arena.h"
#include "root/recovery/digest.h"
#include "root/recovery/handover.h"
#include "root/recovery/parts.h"
#include "root/recovery/policy.h"
#include "root/recovery/restart_file.h"
#include "root/recovery/seal.h"
#include "root/recovery/state_file.h"
#include "root/recovery/upstream.h"
#include "root/report/log.h"
#include "root/report/offenders.h"

#define TOO_LATE "the outage was longer than sdrob_max_outage"

#define LEAST_HASH_POWER 12

struct estate estate;

static bool keeps_items(void) {
    return estate.follows && estate.outcome.empty == NULL;
}

/* A client that has given up on the server may have lost a delete. */
static bool is_too_late(void) {
    return options.max_outage != 0 &&
           (estate.ending.since_ns == 0 ||
            monotonic_ns() - estate.ending.since_ns > (uint64_t)options.max_outage * NS_PER_SECOND);
}

static const char *objection(const struct state *state, bool known) {
    if (!known)
        return "the saved state is damaged, or of another format";
    if (launch_arrival() == ARRIVAL_FIRST && state->machine != state_file_machine())
        return "the restart file was replaced or truncated, or the machine has rebooted";
    if (is_too_late())
        return TOO_LATE;
    if (!state->whole || launch_arrival() == ARRIVAL_RETRY)
        return "a fault while the items were being taken back";
    return NULL;
}

static void read_ending(void) {
    struct ending *ending = &estate.ending;
    if (launch_arrival() != ARRIVAL_FIRST &&
        handover_read_note(NOTE_ENDING, ending, sizeof(*ending)) && ending->cause < ENDING_CAUSES) {
        ending->thread[sizeof(ending->thread) - 1] = '\0';
        return;
    }
    uint64_t outage = state_outage_ns();
    *ending = (struct ending){.since_ns = outage < monotonic_ns() ? monotonic_ns() - outage : 0};
    ending->sent = launch_arrival() == ARRIVAL_FIRST;
    ending->cause = launch_arrival() == ARRIVAL_FIRST     ? ENDING_KILLED
                    : launch_arrival() == ARRIVAL_UPGRADE ? ENDING_UPGRADE
                                                          : ENDING_UNKNOWN;
}

static void judge_repetition(struct past *past) {
    char names[PARTS_TEXT_SIZE];
    unsigned off_before = (unsigned)past->parts_off;
    enum verdict verdict = policy_judge(&estate.ending, past);
    if (past->parts_off != off_before)
        log_notice("switched off after repeated faults, until an upgrade or a restart: %s",
                   parts_text((unsigned)past->parts_off & ~off_before, names));
    if (verdict == START_EMPTY)
        estate.outcome.empty = "faults keep coming with no client behind them";
    if (verdict == GIVE_UP)
        estate.outcome = (struct outcome){.empty = "starting empty has not stopped the faults",
                                          .gives_up = true};
}

/* The ceiling is lost, but no server uses up an id a nanosecond, even with those that it skips. */
static uint64_t cas_from_the_time(void) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

void estate_open(void) {
    bool first = launch_arrival() == ARRIVAL_FIRST;
    bool existed = false;
    bool known = options.recover == RECOVER_FILE ? state_open(state_file_open(&existed), 0)
                                                 : state_open(handover_fd(), HANDOVER_STATE);
    struct state *state = state_edit();
    estate.follows =
        !first || (existed && state->stopped_at_cas == 0 && !state_file_has_clean_stop());
    if (estate.follows) {
        read_ending();
        estate.outcome.empty = objection(state, known);
        state->cas_ceiling = known ? state->cas_ceiling : cas_from_the_time();
    } else {
        *state = (struct state){.secret = state->secret,
                                .flush = state->flush,
                                .stopped_at_cas = state->stopped_at_cas};
    }
    if (first && !keeps_items())
        state->process_started = 0;
    if (launch_arrival() == ARRIVAL_FAULT)
        judge_repetition(&state->past);
    else if (first || launch_arrival() == ARRIVAL_UPGRADE)
        state->past = (struct past){0};
    parts_switch_off((unsigned)state->past.parts_off);
    uint64_t ceiling = state->cas_ceiling;
    state_commit();

    if (estate.outcome.gives_up) {
        journal_record(&estate.ending, &estate.outcome);
        exit(EX_SOFTWARE);
    }
    if (estate.follows)
        set_cas_id(ceiling + 1);
    if (launch_arrival() == ARRIVAL_REVERT)
        estate.outcome.refused = "the new binary failed to start, so the old one runs again";
    if (!first)
        ending_take_tallies();
    if (launch_arrival() == ARRIVAL_FAULT)
        offenders_note(&estate.ending.peer);
}

bool recovery_follows(void) {
    return estate.follows;
}

bool recovery_has_items(void) {
    return keeps_items();
}

/* The old size of the hash table, unless the slabs could not hold a quarter of that many items. */
static void restore_sizes(const struct state *state) {
    size_t most_items = arena.pages * (size_t)settings.slab_page_size / sizeof(item);
    int least = settings.hashpower_init != 0 ? settings.hashpower_init : HASHPOWER_DEFAULT;
    for (int power = (int)state->hash_power; power > least && power <= HASHPOWER_MAX; power--) {
        if ((size_t)1 << power <= 4 * most_items) {
            settings.hashpower_init = power;
            break;
        }
    }
    if (!arena.fixed && state->memory_limit != 0)
        settings.maxbytes = state->memory_limit;
}

void *recovery_open_memory(void *restart_file, bool preallocate) {
    if (options.recover == RECOVER_OFF)
        return restart_file;
    if (settings.hashpower_init < LEAST_HASH_POWER || settings.hashpower_init > HASHPOWER_MAX)
        settings.hashpower_init = 0; /* it may come from a damaged note of a clean stop */
    arena_open(restart_file, preallocate, keeps_items());
    struct state *state = state_edit();
    if (keeps_items())
        restore_sizes(state);
    else
        state->whole = false;
    state_commit();
    return arena.fixed ? arena.base : NULL;
}

static uint64_t geometry(void) {
    uint32_t facts[MAX_NUMBER_OF_SLAB_CLASSES + 4] = {
        (uint32_t)settings.slab_page_size, (uint32_t)settings.item_size_max, settings.use_cas,
        (uint32_t)sizeof(item) << 8 | sizeof(client_flags_t)};
    for (int id = POWER_SMALLEST; id <= upstream_last_class(); id++)
        facts[4 + id] = slabs_size(id);
    return digest(facts, sizeof(facts), arena.fixed ? arena.pages : 0);
}

static void disown_items(struct state *state) {
    if (getrandom(&state->secret, sizeof(state->secret), 0) < 0)
        fail_to_start("no random bytes for the items' seals");
    state->secret |= 1;
    state->flush = settings.oldest_live;
    state->memory_limit = 0;
}

static void take_back(struct state before) {
    if (launch_arrival() == ARRIVAL_FIRST)
        restart_file_forget_cleared_pages();
    current_time = (rel_time_t)((int64_t)(monotonic_ns() / NS_PER_SECOND) - before.clock_origin);
    estate.outcome.items = rebuild(before.arena_base);
    if (estate.outcome.items.kept == 0 &&
        estate.outcome.items.dropped > estate.outcome.items.on_extstore)
        estate.outcome.empty = "no item proved whole";
    if (is_too_late()) {
        ending_launch(-1, ARRIVAL_RETRY);
        fail_to_start(TOO_LATE);
    }
}

static bool load_clean_file(uint64_t base, rel_time_t time, bool has_seals) {
    uint64_t dropped = 0;
    current_time = time;
    if (!restart_file_accept(base, has_seals, &dropped)) {
        log_notice("%s is damaged or truncated: starting with an empty cache",
                   settings.memory_file);
        return false;
    }
    if (dropped > 0)
        log_notice("%s is damaged: %" PRIu64 " items are dropped", settings.memory_file, dropped);
    return true;
}

/* Gives whether upstream should go on to load the clean file. */
bool recovery_fill_slabs(bool clean_file, uint64_t file_base, rel_time_t file_time) {
    if (options.recover == RECOVER_OFF)
        return clean_file;
    uint64_t next_cas = get_cas_id(); /* which stores a ceiling above every id so far */
    set_cas_id(next_cas - 1);

    struct state *state = state_edit();
    bool adopts = keeps_items() || clean_file; /* so upstream has left the pages alone */
    if (keeps_items() && state->geometry != geometry()) {
        estate.outcome.empty = "the slab classes or the memory limit have changed";
        if (launch_arrival() == ARRIVAL_UPGRADE)
            fail_to_start("the new binary has other slab classes");
    }
    /* Saving the file took one id. Had another server used it since, that would have taken more. */
    bool has_seals =
        clean_file && state->stopped_at_cas != 0 && state->stopped_at_cas + 2 == next_cas;
    if (!clean_file)
        settings.oldest_live = keeps_items() ? (rel_time_t)state->flush : 0;
    if (!keeps_items() && !has_seals)
        disown_items(state);
    state->whole = false;
    state->stopped_at_cas = 0;
    struct state before = *state;
    state_commit();

    seal_start(before.secret);
    if (keeps_items()) {
        take_back(before);
    } else if (adopts && !(clean_file && load_clean_file(file_base, file_time, has_seals))) {
        clean_file = false;
        settings.oldest_live = 0;
        disown_items(state = state_edit());
        seal_start(state->secret);
        state_commit();
        rebuild_empty();
    }

    state = state_edit();
    state->whole = true;
    state->geometry = geometry();
    state->arena_base = (uintptr_t)arena.base;
    state->machine = options.recover == RECOVER_FILE ? state_file_machine() : 0;
    state_commit();
    return clean_file;
}

int64_t recovery_clock_origin(int64_t fresh) {
    struct state *state = state_edit();
    if (state->process_started == 0) {
        state->process_started = process_started;
        state->clock_origin = fresh;
    }
    process_started = state->process_started;
    int64_t origin = state->clock_origin;
    state_commit();
    return origin;
}

void estate_close(void) {
    uint64_t last_cas = get_cas_id();
    state_edit()->stopped_at_cas = last_cas;
    state_commit();
}
