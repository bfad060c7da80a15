/* What root relies on in upstream's declarations, beyond the lists in memcached/reviewed. */
#ifndef ASSUMPTIONS_H
#define ASSUMPTIONS_H

#include <assert.h>

#include "root/base/worker.h"

#define FIELD_SIZE(type, field) sizeof(((type *)NULL)->field)
#define IS_LAST(type, field)                                                                       \
    (sizeof(type) - offsetof(type, field) - FIELD_SIZE(type, field) < _Alignof(type))
#define PRECEDES(type, first, second) (offsetof(type, first) < offsetof(type, second))

static_assert(IS_LAST(mc_resp, wbuf), "resp_clear clears a response only up to wbuf");
static_assert(IS_LAST(struct exchange, resp), "an overflow of wbuf must hit nothing");
static_assert(PRECEDES(mc_resp, item, request_id) && PRECEDES(mc_resp, iovcnt, request_id) &&
                  PRECEDES(mc_resp, skip, request_id) && PRECEDES(mc_resp, set_stale, request_id),
              "response_open clears the domain's response only up to request_id");
static_assert(FIELD_SIZE(mc_resp, iovcnt) == 1 && MC_RESP_IOVCOUNT <= UINT8_MAX,
              "accept_parts counts a response's parts in a byte");
static_assert(FIELD_SIZE(conn, request_addr) == sizeof(struct sockaddr_in6),
              "reports and bans copy the peer as a sockaddr_in6");
static_assert(FIELD_SIZE(item, refcount) == 2, "MAX_KEPT_REFERENCES is for a 16-bit count");
static_assert(FIELD_SIZE(item, it_flags) == FIELD_SIZE(struct held_item, flags),
              "the ledger restores an item's flags");
static_assert(KEY_MAX_LENGTH <= UINT8_MAX && FIELD_SIZE(item, nkey) == 1,
              "a checked key's length must fit an item");
static_assert(MAX_NUMBER_OF_SLAB_CLASSES <= 8 * FIELD_SIZE(struct worker, classes_used),
              "classes_used has a bit for each slab class");
static_assert(POWER_LARGEST == 4 * MAX_NUMBER_OF_SLAB_CLASSES,
              "collect_class finds a class's LRU lists at multiples of the number of classes");
static_assert(NREAD_ADD == 1 && NREAD_PREPENDVIV == 8,
              "gate_draft_store takes the storage commands as a range");
static_assert(ERROR_CLOSE == 0 && SHUTDOWN_CLOSE == 3,
              "gate_finish takes the reasons to close as a range");

#endif
