/* Clients' addresses. IPv4 takes its mapped form, so that a client is the same on both kinds of
 * listener. */
#ifndef NETWORKS_H
#define NETWORKS_H

#include <netinet/in.h>
#include <stdbool.h>
#include <stddef.h>

#define MAX_NETWORKS 256

struct networks {
    size_t count;
    struct network {
        struct in6_addr address;
        unsigned bits;
    } list[MAX_NETWORKS];
};

/* False if the socket address is of neither family. */
bool address_of(const void *peer, struct in6_addr *address);

/* Parses ADDRESS or ADDRESS/BITS, up to a comma or the end. */
bool network_parse(const char *text, struct network *network);

bool networks_hold(const struct networks *networks, const struct in6_addr *address);

#endif
