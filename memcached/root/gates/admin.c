/* Gates for commands that steer the server and its background threads. */
#include <string.h>

#include "root/base/check.h"
#include "root/gates/gates.h"
#include "root/gates/ledger.h"
#include "tls.h"

#define MEGABYTE ((size_t)1024 * 1024)

/* lru_crawler_start's result for an error. */
#define CANNOT_CRAWL (-2)

#define WATCH_SUBJECTS                                                                             \
    (LOG_RAWCMDS | LOG_EVICTIONS | LOG_FETCHERS | LOG_MUTATIONS | LOG_SYSEVENTS | LOG_CONNEVENTS | \
     LOG_PROXYREQS | LOG_PROXYEVENTS | LOG_PROXYUSER | LOG_DELETIONS)

long gate_flush(rel_time_t oldest_live) {
    require(settings.flush_enabled, "flushing is off");
    item_flush_before(oldest_live);
    return 0;
}

long gate_memory_limit(size_t bytes) {
    require(bytes >= 8 * MEGABYTE && bytes <= 1000000000 * MEGABYTE, "memory limit out of range");
    return slabs_adjust_mem_limit(bytes);
}

long gate_slabs_reassign(int from, int to) {
    require(settings.slab_reassign && settings.slab_rebal != NULL, "slab reassignment is off");
    int largest = (int)slabs_clsid(settings.item_size_max);
    if (from == to)
        return REASSIGN_SRC_DST_SAME;
    if (from == -1)
        from = slabs_pick_any_for_reassign(to);
    if (from < 0 || from > largest || to < 0 || to > largest)
        return REASSIGN_BADCLASS;
    return slabs_reassign(settings.slab_rebal, from, to, SLABS_REASSIGN_ALLOW_EVICTIONS);
}

long gate_crawler_switch(bool on) {
    /* The worker's filter would end the server as the new thread is named. */
    if (on && settings.drop_privileges)
        return -1;
    return on ? start_item_crawler_thread() : stop_item_crawler_thread(CRAWLER_NOWAIT);
}

/* All clients share a datagram socket, and it would never come back. */
static bool can_hand_off(const struct worker *w) {
    return !IS_UDP(w->conn->transport);
}

/* The other thread may set the state as soon as it has the connection, so root sets it first. */
static void begin_hand_off(struct worker *w) {
    conn *c = w->conn;
    require(w->response_open && c->resp_head == c->resp && c->resps_suspended == 0 &&
                c->item == NULL,
            "hand-off with other work pending");
    c->state = conn_watch;
}

static void end_hand_off(struct worker *w, bool taken) {
    if (taken) {
        event_del(&w->conn->event);
        w->unmet |= OURS;
    } else {
        w->conn->state = conn_parse_cmd;
    }
}

static bool any_set(const uint8_t *lists) {
    for (size_t i = POWER_SMALLEST; i < POWER_LARGEST; i++) {
        if (lists[i])
            return true;
    }
    return false;
}

/* `lists` has a flag for each LRU list; NULL walks the hash table. Results are lru_crawler_start's.
 */
long gate_crawl(struct worker *w, const uint8_t *lists, uint32_t limit, int type) {
    uint8_t own[POWER_LARGEST];
    bool dump = type == CRAWLER_METADUMP || type == CRAWLER_MGDUMP;
    require(dump ? settings.dump_enabled : type == CRAWLER_EXPIRED, "crawl not allowed");
    if (!settings.lru_crawler || (dump ? !can_hand_off(w) : lists == NULL))
        return CANNOT_CRAWL;
    if (lists != NULL) {
        require(sdrob_caller_owns(lists, sizeof(own)), "crawl list outside the domain");
        memcpy(own, lists, sizeof(own));
        /* The crawler would keep its memory, and the connection, although it starts nothing. */
        if (!any_set(own))
            return 0;
    }
    uint8_t *chosen = lists != NULL ? own : NULL;
    if (!dump)
        return lru_crawler_start(chosen, limit, type, NULL, NULL, 0);

    begin_hand_off(w);
    int started = lru_crawler_start(chosen, limit, type, NULL, w->conn, w->conn->sfd);
    end_hand_off(w, started > 0);
    return started;
}

long gate_watch(struct worker *w, int subjects) {
    require(settings.watch_enabled, "watching is off");
    require((subjects & ~WATCH_SUBJECTS) == 0, "unknown subject to watch");
    if (!can_hand_off(w))
        return LOGGER_ADD_WATCHER_FAILED;
    begin_hand_off(w);
    enum logger_add_watcher_ret result = logger_add_watcher(w->conn, w->conn->sfd, subjects);
    end_hand_off(w, result == LOGGER_ADD_WATCHER_OK);
    return result;
}

long gate_refresh_certs(struct worker *w) {
    char *error = NULL;
    if (settings.ssl_ctx == NULL)
        error = strdup("Error TLS not enabled\r\n");
    else if (refresh_certs(&error))
        return true;
    ledger_keep_buffer(w, error, error != NULL ? strlen(error) : 0);
    return false;
}

long gate_shutdown(int signal_number) {
    require(settings.shutdown_command, "shutdown is off");
    require(signal_number == SIGINT || signal_number == SIGUSR1, "unknown way to shut down");
    return raise(signal_number);
}
