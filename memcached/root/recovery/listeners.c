#include "root/recovery/listeners.h"

#include <stdlib.h>
#include <string.h>
#include <sys/un.h>

#include "memcached.h"

#include "root/base/fail.h"

static struct listener {
    int fd; /* -1 once taken */
    int type;
    struct sockaddr_storage address;
} *listeners;
static size_t count;

static int option(int fd, int name) {
    int value = 0;
    getsockopt(fd, SOL_SOCKET, name, &value, &(socklen_t){sizeof(value)});
    return value;
}

/* Port 0 was the kernel's to choose. The port lies at the same place in both families. */
static bool matches(const struct listener *listener, int type, const struct sockaddr *wanted) {
    const struct sockaddr_in *v4 = (const void *)wanted, *our_v4 = (const void *)&listener->address;
    const struct sockaddr_in6 *v6 = (const void *)v4, *our_v6 = (const void *)our_v4;
    if (listener->fd < 0 || listener->type != type ||
        listener->address.ss_family != wanted->sa_family)
        return false;
    if (wanted->sa_family == AF_UNIX)
        return true; /* there is only one */
    if (v4->sin_port != 0 && v4->sin_port != our_v4->sin_port)
        return false;
    return wanted->sa_family == AF_INET ? v4->sin_addr.s_addr == our_v4->sin_addr.s_addr
                                        : IN6_ARE_ADDR_EQUAL(&v6->sin6_addr, &our_v6->sin6_addr);
}

static struct listener *find(int type, const struct sockaddr *address) {
    for (size_t i = 0; i < count; i++) {
        if (matches(&listeners[i], type, address))
            return &listeners[i];
    }
    return NULL;
}

/* Each worker had a copy of a datagram socket, and one is enough. */
bool listeners_claim(int fd) {
    struct listener found = {.fd = fd, .type = option(fd, SO_TYPE)};
    struct sockaddr *address = (struct sockaddr *)&found.address;
    if ((found.type != SOCK_DGRAM && !option(fd, SO_ACCEPTCONN)) ||
        getsockname(fd, address, &(socklen_t){sizeof(found.address)}) != 0 ||
        (found.type == SOCK_DGRAM && find(found.type, address) != NULL))
        return false;
    if ((listeners = reallocarray(listeners, count + 1, sizeof(*listeners))) == NULL)
        fail_to_start("no memory for the listeners");
    listeners[count++] = found;
    return true;
}

bool recovery_has_listeners(void) {
    return count > 0;
}

int recovery_bind(int fd, const struct sockaddr *address, socklen_t size) {
    struct listener *inherited = count > 0 ? find(option(fd, SO_TYPE), address) : NULL;
    if (inherited == NULL || dup2(inherited->fd, fd) < 0)
        return bind(fd, address, size);
    close(inherited->fd);
    inherited->fd = -1;
    return 0;
}

void listeners_close_unused(void) {
    for (; count > 0; count--) {
        if (listeners[count - 1].fd >= 0)
            close(listeners[count - 1].fd);
    }
}
