#include "root/recovery/policy.h"

#include <assert.h>
#include <string.h>

#include "memcached.h"

#include "root/base/clock.h"
#include "root/base/options.h"

static_assert(2 * MOST_RECOVERIES < STATE_HISTORY, "the history must reach the last step");

/* A thread that is not listed, or is the main thread outside an event, works for no client. */
static const struct role {
    const char *name; /* or its start */
    unsigned parts;
} roles[] = {
    {"mc-worker", 0},          {"mc-prx-", 0},
    {"mc-ext-io", 0},          {"mc-itemcrawler", PART_CRAWLER},
    {"mc-log", PART_WATCHERS}, {"mc-slabmaint", PART_SLAB_MOVES},
};

static const struct role *role_of(const struct ending *ending) {
    for (size_t i = 0; i < sizeof(roles) / sizeof(roles[0]); i++) {
        if (strncmp(ending->thread, roles[i].name, strlen(roles[i].name)) == 0)
            return &roles[i];
    }
    return NULL;
}

/* A part's own thread names it. On any other, such as a worker that waits for a lock that a dump
 * holds, each part that the image was asked to use is a suspect. */
static struct incident incident_of(const struct ending *ending, unsigned parts_off) {
    const struct role *role = role_of(ending);
    unsigned suspects = role != NULL && role->parts != 0 ? role->parts : ending->parts_used;
    if (suspects == PART_CRAWLER && (ending->parts_used & PART_DUMPS & ~parts_off))
        suspects = PART_DUMPS;
    suspects = ending->sent ? 0 : suspects & ~parts_off;
    bool for_client = ending->in_event || (role != NULL && ending->heard_client);
    return (struct incident){
        .time_ns = monotonic_ns(),
        .suspects = suspects,
        .unexplained = ending->sent || (suspects == 0 && !for_client),
    };
}

enum verdict policy_judge(const struct ending *ending, struct past *past) {
    struct incident now = incident_of(ending, (unsigned)past->parts_off);
    memmove(&past->latest[1], &past->latest[0], sizeof(past->latest) - sizeof(now));
    past->latest[0] = now;
    if (options.max_recoveries == 0)
        return KEEP_ITEMS;

    long all = 0, unexplained = 0;
    unsigned suspected_before = options.max_recoveries == 1 ? now.suspects : 0;
    for (size_t i = 0; i < STATE_HISTORY && past->latest[i].time_ns != 0; i++) {
        const struct incident *earlier = &past->latest[i];
        if (now.time_ns - earlier->time_ns > (uint64_t)options.recovery_window * NS_PER_SECOND)
            break;
        all++;
        unexplained += earlier->unexplained;
        suspected_before |= i > 0 ? earlier->suspects : 0;
    }
    if (all >= options.max_recoveries)
        past->parts_off |= now.suspects & suspected_before;
    if (!now.unexplained || unexplained <= options.max_recoveries)
        return KEEP_ITEMS;
    return unexplained <= 2 * options.max_recoveries ? START_EMPTY : GIVE_UP;
}
