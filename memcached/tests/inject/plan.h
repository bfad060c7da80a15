/* The file that a test shares with memcached-inject; harness/mcsdrob/campaign/plans.py is the other
 * side. A plan is found by the client's port, so it needs no protocol and no login. */
#ifndef PLAN_H
#define PLAN_H

#include <stdint.h>

enum {
    AT_GATES = 1,  /* before and after each gate */
    AT_STORES = 2, /* before each checked store */
};

struct plan {
    /* Set by the test while the connection is idle. */
    char fault[24];  /* a name in faults.h, "corrupt", "fault_in_gate" or "audit"; empty for none */
    char target[24]; /* what the fault "store" writes to */
    uint64_t seed;
    uint32_t points;    /* which points count */
    uint32_t strike_at; /* the first point is 1, so 0 only counts them */
    uint32_t anonymous; /* this client never sends valid credentials */

    /* Set by the server. */
    uint32_t passed; /* points so far */
    uint32_t events; /* that have ended, unless they left input unread and nothing has fired */
    uint32_t fired;
    uint32_t vetoed;
    uint32_t breached;       /* an anonymous client got through a gate that needs a login */
    uint32_t target_changed; /* the store took effect */
    uint32_t rolled_back;    /* the last event was */
};

#define PORTS 65536

struct plans {
    char audit[1024]; /* JSON */
    struct plan stream[PORTS];
    struct plan datagram[PORTS];
};

#endif
