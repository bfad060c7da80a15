#include "veto.h"

#include <string.h>

#include "memcached.h"

#define MODEL_PREFIX "model:"
#define SECONDS_PER_DAY 86400

__typeof__(do_item_get) __real_do_item_get;
__typeof__(do_item_touch) __real_do_item_touch;
__typeof__(do_add_delta) __real_do_add_delta;
__typeof__(item_alloc) __real_item_alloc;
__typeof__(slabs_adjust_mem_limit) __real_slabs_adjust_mem_limit;
__typeof__(slabs_reassign) __real_slabs_reassign;

static __thread bool judging, vetoed;

void veto_begin(bool wanted) {
    judging = wanted;
    vetoed = false;
}

bool veto_end(void) {
    judging = false;
    return vetoed;
}

static bool veto(bool upsets_model) {
    vetoed |= judging && upsets_model;
    return judging && upsets_model;
}

static bool is_model_key(const char *key, size_t size) {
    return size >= strlen(MODEL_PREFIX) && memcmp(key, MODEL_PREFIX, strlen(MODEL_PREFIX)) == 0;
}

item *__wrap_do_item_get(const char *key, size_t size, uint32_t hv, LIBEVENT_THREAD *t, bool bump) {
    return veto(is_model_key(key, size)) ? NULL : __real_do_item_get(key, size, hv, t, bump);
}

item *__wrap_do_item_touch(const char *key, size_t size, uint32_t exptime, uint32_t hv,
                           LIBEVENT_THREAD *t) {
    return veto(is_model_key(key, size)) ? NULL : __real_do_item_touch(key, size, exptime, hv, t);
}

enum delta_result_type __wrap_do_add_delta(LIBEVENT_THREAD *t, const char *key, size_t size,
                                           bool increment, int64_t amount, char *number,
                                           uint64_t *cas, uint32_t hv, item **it) {
    if (veto(is_model_key(key, size)))
        return DELTA_ITEM_NOT_FOUND;
    return __real_do_add_delta(t, key, size, increment, amount, number, cas, hv, it);
}

item *__wrap_item_alloc(const char *key, size_t size, client_flags_t flags, rel_time_t exptime,
                        int bytes) {
    if (veto(is_model_key(key, size)))
        return NULL;
    return __real_item_alloc(key, size, flags, exptime, bytes);
}

long veto_flush(long due) {
    rel_time_t tomorrow = current_time + SECONDS_PER_DAY;
    return veto((rel_time_t)due < tomorrow) ? (long)tomorrow : due;
}

bool __wrap_slabs_adjust_mem_limit(size_t bytes) {
    return !veto(bytes < settings.maxbytes) && __real_slabs_adjust_mem_limit(bytes);
}

enum reassign_result_type __wrap_slabs_reassign(struct slab_rebal_thread *mover, int from, int to,
                                                int flags) {
    return veto(true) ? REASSIGN_RUNNING : __real_slabs_reassign(mover, from, to, flags);
}
