#include "root/report/offenders.h"

#include <string.h>

#include "memcached.h"

#include "root/base/clock.h"
#include "root/base/options.h"

/* When all are in use, a new offender replaces the one that would be forgotten first. */
#define MAX_OFFENDERS 1024

static struct offender {
    struct in6_addr address;
    long offences;
    uint64_t forget_ns;
} offenders[MAX_OFFENDERS];
static size_t offender_count;
static uint64_t refused;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* IPv4 addresses take their mapped form, so that a client is the same on both kinds of listener. */
static bool address_of(const void *peer, struct in6_addr *address) {
    sa_family_t family = ((const struct sockaddr *)peer)->sa_family;
    if (family == AF_INET6) {
        *address = ((const struct sockaddr_in6 *)peer)->sin6_addr;
    } else if (family == AF_INET) {
        *address = (struct in6_addr){.s6_addr = {[10] = 0xff, [11] = 0xff}};
        memcpy(&address->s6_addr[12], &((const struct sockaddr_in *)peer)->sin_addr, 4);
    }
    return family == AF_INET6 || family == AF_INET;
}

static struct offender *find(const struct in6_addr *address, uint64_t now) {
    for (size_t i = 0; i < offender_count; i++) {
        if (offenders[i].forget_ns > now && IN6_ARE_ADDR_EQUAL(&offenders[i].address, address))
            return &offenders[i];
    }
    return NULL;
}

static struct offender *add(const struct in6_addr *address, uint64_t now) {
    struct offender *slot = &offenders[0];
    for (size_t i = 1; i < offender_count; i++) {
        if (offenders[i].forget_ns < slot->forget_ns)
            slot = &offenders[i];
    }
    if (offender_count < MAX_OFFENDERS && (offender_count == 0 || slot->forget_ns > now))
        slot = &offenders[offender_count++];
    *slot = (struct offender){.address = *address};
    return slot;
}

void offenders_note(const struct sockaddr_in6 *peer) {
    struct in6_addr address;
    if (options.ban_after == 0 || !address_of(peer, &address))
        return;
    uint64_t now = monotonic_ns();
    pthread_mutex_lock(&lock);
    struct offender *offender = find(&address, now);
    if (offender == NULL)
        offender = add(&address, now);
    offender->offences++;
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
    refused += banned;
    pthread_mutex_unlock(&lock);
    return banned;
}

uint64_t offenders_refused(void) {
    pthread_mutex_lock(&lock);
    uint64_t count = refused;
    pthread_mutex_unlock(&lock);
    return count;
}
