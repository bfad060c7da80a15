/*
 * The least that any server must do to survive a fault: catch it and close the client's socket.
 *
 * Prints its port. Then, for each client that sends something, it faults and prints the nanoseconds
 * from the handler's first instruction to the closed socket: the span of sdrob_rollback_last_ns.
 * The socket is of Memcached's kind: TCP, non-blocking, without Nagle's delay, in an epoll set.
 */
#include "common.h"

#include <inttypes.h>
#include <netinet/tcp.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

static sigjmp_buf recovery;
static volatile uint64_t detected;

static int check(int result, const char *call) {
    if (result < 0)
        err(EXIT_FAILURE, "%s", call);
    return result;
}

static void print(uint64_t number) {
    printf("%" PRIu64 "\n", number);
    check(fflush(stdout), "fflush");
}

static void on_fault(int number) {
    (void)number;
    detected = now_ns();
    siglongjmp(recovery, 1);
}

static int listen_on_loopback(void) {
    struct sockaddr_in address = loopback(0);
    socklen_t size = sizeof address;
    int on = 1;
    int fd = check(socket(AF_INET, SOCK_STREAM, 0), "socket");
    check(setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on), "setsockopt");
    check(setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &on, sizeof on), "setsockopt");
    check(bind(fd, (struct sockaddr *)&address, size), "bind");
    check(listen(fd, SOMAXCONN), "listen");
    check(getsockname(fd, (struct sockaddr *)&address, &size), "getsockname");
    print(ntohs(address.sin_port));
    return fd;
}

static void read_request(int events, int client) {
    struct epoll_event event = {.events = EPOLLIN};
    char request[16384];
    check(epoll_ctl(events, EPOLL_CTL_ADD, client, &event), "epoll_ctl");
    check(epoll_wait(events, &event, 1, -1), "epoll_wait");
    check((int)read(client, request, sizeof request), "read");
}

static uint64_t fault_and_close(volatile char *forbidden, int client) {
    if (sigsetjmp(recovery, 0) == 0) {
        *forbidden = 1;
        errx(EXIT_FAILURE, "the store did not fault");
    }
    close(client);
    return now_ns() - detected;
}

int main(void) {
    /* With SA_NODEFER there is no signal mask to restore, which would cost a system call. */
    struct sigaction action = {.sa_handler = on_fault, .sa_flags = SA_NODEFER};
    check(sigaction(SIGSEGV, &action, NULL), "sigaction");
    char *forbidden = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (forbidden == MAP_FAILED)
        err(EXIT_FAILURE, "mmap");

    int events = check(epoll_create1(0), "epoll_create1");
    int listener = listen_on_loopback();
    for (;;) {
        int client = check(accept4(listener, NULL, NULL, SOCK_NONBLOCK), "accept4");
        read_request(events, client);
        print(fault_and_close(forbidden, client));
    }
}
