#include "root/recovery/state.h"

#include <stdatomic.h>
#include <string.h>

#include "memcached.h"

#include "root/base/clock.h"
#include "root/recovery/digest.h"
#include "root/recovery/handover.h"

/* Ids are reserved in blocks, so that the ceiling is rarely stored. */
#define CAS_BLOCK (UINT64_C(1) << 20)

/* cache_memlimit can raise the limit to a terabyte, or to twice -m if that is more. */
#define LEAST_PAGES ((size_t)1 << 20)
#define MOST_PAGES ((size_t)1 << 25)

static struct stored {
    struct copy {
        struct state state;
        uint64_t check;
        uint64_t alive_ns[2]; /* the time and its complement */
    } __attribute__((aligned(4096))) copies[2];
    uint16_t pages[];
} *stored;
static size_t page_capacity;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct state state;
static uint64_t cas_ceiling = UINT64_MAX;
static uint64_t secret;
static _Atomic uint64_t flush;

size_t state_size(void) {
    if (page_capacity == 0) {
        size_t pages = settings.maxbytes / settings.slab_page_size * 2;
        page_capacity = pages < LEAST_PAGES ? LEAST_PAGES : pages > MOST_PAGES ? MOST_PAGES : pages;
    }
    return sizeof(struct stored) + page_capacity * sizeof(stored->pages[0]);
}

static bool load(void) {
    for (size_t i = 0; i < 2; i++) {
        struct state copy = stored->copies[i].state;
        if (stored->copies[i].check == digest(&copy, sizeof(copy), 0) &&
            copy.format == HANDOVER_FORMAT) {
            state = copy;
            return true;
        }
    }
    return false;
}

bool state_open(int fd, int64_t offset) {
    stored = handover_map(fd, offset, state_size());
    return load();
}

/* Reading it again keeps a stray write to our own copy from gaining a checksum. */
struct state *state_edit(void) {
    pthread_mutex_lock(&lock);
    if (stored != NULL)
        load();
    return &state;
}

/* A cut leaves the first copy new or the second old. Once this returns, both are new, so damage to
 * one never brings an older state back. */
void state_commit(void) {
    if (stored != NULL) {
        state.format = HANDOVER_FORMAT;
        for (size_t i = 0; i < 2; i++) {
            stored->copies[i].state = state;
            stored->copies[i].check = digest(&state, sizeof(state), 0);
            atomic_signal_fence(memory_order_seq_cst);
        }
        if (secret != state.secret)
            secret = state.secret;
        flush = state.flush;
        __atomic_store_n(&cas_ceiling, state.cas_ceiling, __ATOMIC_RELEASE);
    }
    pthread_mutex_unlock(&lock);
}

unsigned state_counts(struct counts *counts) {
    pthread_mutex_lock(&lock);
    *counts = state.counts;
    unsigned parts_off = (unsigned)state.past.parts_off;
    pthread_mutex_unlock(&lock);
    return parts_off;
}

void recovery_note_cas(uint64_t id) {
    if (likely(id <= __atomic_load_n(&cas_ceiling, __ATOMIC_ACQUIRE)))
        return;
    struct state *edited = state_edit();
    if (edited->cas_ceiling < id) /* Another thread may have raised it meanwhile. */
        edited->cas_ceiling = id + CAS_BLOCK;
    state_commit();
}

void recovery_note_memory_limit(size_t bytes) {
    state_edit()->memory_limit = bytes;
    state_commit();
}

/* Upstream judges by an item's time of last use, which no seal covers. So a flush ends a
 * generation: items linked up to the mark are sealed under one key, and later ones under the next.
 */
static uint32_t generation(uint64_t mark, bool after) {
    return (uint32_t)(mark >> 32) + after;
}

static uint64_t key_of(uint32_t number) {
    return secret + number * UINT64_C(0x9e3779b97f4a7c15);
}

uint64_t state_seal_key(uint32_t linked) {
    uint64_t mark = flush;
    return key_of(generation(mark, linked > (uint32_t)mark));
}

uint64_t state_live_key(uint32_t now) {
    uint64_t mark = flush;
    return key_of(generation(mark, now >= (uint32_t)mark));
}

/* A mark of 0 flushes nothing, and cancels a flush that is still to come. */
void recovery_note_flush(rel_time_t oldest_live) {
    struct state *edited = state_edit();
    uint32_t alive = generation(edited->flush, current_time >= (uint32_t)edited->flush);
    edited->flush = (uint64_t)(alive - (oldest_live == 0)) << 32 | oldest_live;
    settings.oldest_live = oldest_live;
    state_commit();
}

void state_heartbeat(uint64_t now_ns) {
    for (size_t i = 0; i < 2; i++) {
        stored->copies[i].alive_ns[0] = now_ns;
        stored->copies[i].alive_ns[1] = ~now_ns;
        atomic_signal_fence(memory_order_seq_cst);
    }
}

uint64_t state_outage_ns(void) {
    for (size_t i = 0; i < 2; i++) {
        const uint64_t *alive = stored->copies[i].alive_ns;
        if (alive[0] == ~alive[1])
            return monotonic_ns() - alive[0];
    }
    return UINT64_MAX;
}

uint16_t *state_page_table(size_t *capacity) {
    *capacity = page_capacity;
    return stored->pages;
}
