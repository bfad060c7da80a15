#include "veto.h"

#include <string.h>

#include "root/base/check.h"

#define MODEL_PREFIX "model:"
#define SECONDS_PER_DAY 86400

/* A key that the gate will refuse is left for the gate to refuse. */
static bool is_model_key(const conn *c, const char *key, size_t size) {
    return size >= strlen(MODEL_PREFIX) && size <= KEY_MAX_LENGTH &&
           (within(key, size, c->rbuf, c->rsize) || sdrob_caller_owns(key, size)) &&
           memcmp(key, MODEL_PREFIX, strlen(MODEL_PREFIX)) == 0;
}

bool would_upset_model(const struct worker *w, enum gate gate, long a, long b) {
    switch (gate) {
    case GATE_item_get:
    case GATE_item_add_delta:
    case GATE_draft_alloc:
        return is_model_key(w->conn, (const char *)a, b);
    case GATE_flush:
        return (rel_time_t)a < current_time + SECONDS_PER_DAY;
    case GATE_memory_limit:
        return (size_t)a < settings.maxbytes;
    case GATE_slabs_reassign:
        return (int)a != (int)b;
    default:
        return false;
    }
}
