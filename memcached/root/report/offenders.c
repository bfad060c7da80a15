#include "root/report/offenders.h"

#include "memcached.h"

#include "root/base/clock.h"
#include "root/base/options.h"
#include "root/report/json.h"

/* When all are in use, a new offender replaces the one that would be forgotten first. */
#define MAX_OFFENDERS 1024

static struct {
    struct offender {
        struct in6_addr address;
        long offences;
        uint64_t forget_ns;
    } all[MAX_OFFENDERS];
    size_t count;
    _Atomic uint64_t bans, refused;
} known;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static struct offender *find(const struct in6_addr *address, uint64_t now) {
    for (size_t i = 0; i < known.count; i++) {
        if (known.all[i].forget_ns > now && IN6_ARE_ADDR_EQUAL(&known.all[i].address, address))
            return &known.all[i];
    }
    return NULL;
}

static struct offender *add(const struct in6_addr *address, uint64_t now) {
    struct offender *slot = &known.all[0];
    for (size_t i = 1; i < known.count; i++) {
        if (known.all[i].forget_ns < slot->forget_ns)
            slot = &known.all[i];
    }
    if (known.count < MAX_OFFENDERS && (known.count == 0 || slot->forget_ns > now))
        slot = &known.all[known.count++];
    *slot = (struct offender){.address = *address};
    return slot;
}

static void announce_ban(const struct sockaddr_in6 *peer) {
    struct json line;
    json_begin(&line, "sdrob_ban");
    json_peer(&line, peer);
    json_number(&line, "faults", options.ban_after);
    json_number(&line, "seconds", options.ban_time);
    json_log(&line);
    known.bans++;
}

void offenders_note(const struct sockaddr_in6 *peer) {
    struct in6_addr address;
    if (options.ban_after == 0 || !address_of(peer, &address) ||
        networks_hold(&options.ban_exempt, &address))
        return;
    uint64_t now = monotonic_ns();
    pthread_mutex_lock(&lock);
    struct offender *offender = find(&address, now);
    if (offender == NULL)
        offender = add(&address, now);
    if (++offender->offences == options.ban_after)
        announce_ban(peer);
    offender->forget_ns = now + options.ban_time * NS_PER_SECOND;
    pthread_mutex_unlock(&lock);
}

bool isolation_refuses_peer(const struct sockaddr_storage *peer) {
    struct in6_addr address;
    if (options.ban_after == 0 || !address_of(peer, &address))
        return false;
    uint64_t now = monotonic_ns();
    pthread_mutex_lock(&lock);
    const struct offender *offender = find(&address, now);
    bool banned = offender != NULL && offender->offences >= options.ban_after;
    known.refused += banned;
    pthread_mutex_unlock(&lock);
    return banned;
}

uint64_t offenders_refused(void) {
    return known.refused;
}

uint64_t offenders_banned(void) {
    return known.bans;
}

void *offenders_memory(size_t *size) {
    *size = sizeof(known);
    return &known;
}

void offenders_check_memory(void) {
    uint64_t latest = monotonic_ns() + options.ban_time * NS_PER_SECOND;
    if (known.count > MAX_OFFENDERS)
        known.count = MAX_OFFENDERS;
    for (size_t i = 0; i < known.count; i++) {
        if (known.all[i].forget_ns > latest)
            known.all[i].forget_ns = 0;
    }
}
