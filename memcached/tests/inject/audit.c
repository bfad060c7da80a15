#include "audit.h"

#include <stdio.h>

/* Upstream makes at most this many item locks. */
#define MAX_ITEM_LOCKS (1 << 15)

static long held_locks(void) {
    long held = 0;
    const void *first = NULL;
    for (uint32_t hv = 0; hv < MAX_ITEM_LOCKS; hv++) {
        void *lock = item_trylock(hv);
        if (lock == NULL) {
            held++;
            continue;
        }
        item_trylock_unlock(lock);
        if (lock == first)
            break;
        if (first == NULL)
            first = lock;
    }
    return held;
}

static long in_use(const cache_t *cache) {
    return cache->total - cache->freecurr;
}

static long buffers_of_connections(void) {
    long count = 0;
    for (int fd = 0; fd < settings.maxconns; fd++) {
        const conn *c = conns[fd];
        count += c != NULL && c->thread != NULL && c->state != conn_closed && c->rbuf != NULL &&
                 !c->rbuf_malloced && !IS_UDP(c->transport);
    }
    return count;
}

struct audit audit_take(void) {
    struct audit audit = {.item_locks = held_locks(), .read_buffers = -buffers_of_connections()};
    audit_slabs(&audit);
    for (int i = 0; i < settings.num_threads; i++) {
        const LIBEVENT_THREAD *thread = get_worker_thread(i);
        /* Responses live in read buffers. An idle worker keeps one such bundle, empty. */
        const mc_resp_bundle *bundle = thread->open_bundle;
        audit.responses += bundle != NULL ? bundle->refcount : 0;
        audit.read_buffers += in_use(thread->rbuf_cache) - (bundle != NULL);
        audit.pending_reads += in_use(thread->io_cache);
    }
    return audit;
}

bool audit_is_clean(const struct audit *audit) {
#define X(name) audit->name == 0 &&
    return AUDIT_COUNTS true;
#undef X
}

void audit_format(const struct audit *audit, char *json, size_t size) {
    int used = 0;
#define X(name) used += snprintf(json + used, size - used, ",\"" #name "\":%ld", audit->name);
    AUDIT_COUNTS;
#undef X
    json[0] = '{';
    snprintf(json + used, size - used, "}");
}

bool audit_needs_no_login(enum gate gate) {
    switch (gate) {
    case GATE_buffer_acquire:
    case GATE_buffer_grow:
    case GATE_read:
    case GATE_read_chunks:
    case GATE_copy:
    case GATE_tls_pending:
    case GATE_wait_for:
    case GATE_transmit:
    case GATE_response_start:
    case GATE_responses_discard:
    case GATE_login:
    case GATE_sasl_open:
    case GATE_sasl_list:
    case GATE_sasl_exchange:
    case GATE_print:
    case GATE_error_text:
    case GATE_finish:
        return true;
    case GATE_draft_alloc:
    case GATE_item_release:
        return settings.sasl; /* whose challenge arrives in a draft */
    default:
        return false;
    }
}

void audit_ledger(const struct worker *w) {
    assert(w->ledger.count == 0 && w->ledger.buffer.data == NULL);
}
