#include "root/base/networks.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAPPED_BITS 96
#define ALL_BITS 128

static const struct in6_addr mapped = {.s6_addr = {[10] = 0xff, [11] = 0xff}};

bool address_of(const void *peer, struct in6_addr *address) {
    sa_family_t family = ((const struct sockaddr *)peer)->sa_family;
    if (family == AF_INET6) {
        *address = ((const struct sockaddr_in6 *)peer)->sin6_addr;
    } else if (family == AF_INET) {
        *address = mapped;
        address->s6_addr32[3] = ((const struct sockaddr_in *)peer)->sin_addr.s_addr;
    }
    return family == AF_INET6 || family == AF_INET;
}

bool network_parse(const char *text, struct network *network) {
    char host[INET6_ADDRSTRLEN] = "";
    int end = 0;
    *network = (struct network){.address = mapped, .bits = ALL_BITS};
    sscanf(text, " %45[^/, ]%n", host, &end);
    bool is_v4 = inet_pton(AF_INET, host, &network->address.s6_addr32[3]) == 1;
    if (!is_v4 && inet_pton(AF_INET6, host, &network->address) != 1)
        return false;
    text += end;
    size_t digits = text[0] == '/' ? strspn(text + 1, "0123456789") : 0;
    if (digits > 0 && digits <= 3) {
        network->bits = strtoul(text + 1, NULL, 10) + (is_v4 ? MAPPED_BITS : 0);
        text += 1 + digits;
    }
    text += strspn(text, " ");
    return network->bits <= ALL_BITS && (*text == '\0' || *text == ',');
}

static bool holds(const struct network *network, const struct in6_addr *address) {
    for (unsigned bit = 0; bit < network->bits; bit++) {
        if ((network->address.s6_addr[bit / 8] ^ address->s6_addr[bit / 8]) & (0x80 >> bit % 8))
            return false;
    }
    return true;
}

bool networks_hold(const struct networks *networks, const struct in6_addr *address) {
    for (size_t i = 0; i < networks->count; i++) {
        if (holds(&networks->list[i], address))
            return true;
    }
    return false;
}
