/*
 * The least that any server must do to survive a fault: catch it, tell the client and close
 * its socket.
 *
 * Prints its port. Then, for each client that sends something, it faults and prints the nanoseconds
 * from the handler's first instruction to the closed socket: the span of sdrob_rollback_last_ns.
 * The socket is of Memcached's kind: TCP, non-blocking, without Nagle's delay, in an epoll set.
 */
#include "common.h"

#include <inttypes.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

/* The server's reply to the attack that the benchmark sends: a binary header, and a text. */
static const char error_reply[] = "\x81\x12\0\0\0\0\0\x84\0\0\0\x13\0\0\0\0\0\0\0\0\0\0\0\0"
                                  "request rolled back";

static sigjmp_buf recovery;
static volatile uint64_t detected;

static void print(uint64_t number) {
    printf("%" PRIu64 "\n", number);
    check(fflush(stdout), "fflush");
}

static void on_fault(int number) {
    (void)number;
    detected = now_ns();
    siglongjmp(recovery, 1);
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
    check((int)send(client, error_reply, sizeof error_reply - 1, MSG_NOSIGNAL), "send");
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
    struct sockaddr_in address = loopback(0);
    socklen_t size = sizeof address;
    int listener = listen_at(address);
    check(getsockname(listener, (struct sockaddr *)&address, &size), "getsockname");
    print(ntohs(address.sin_port));
    for (;;) {
        int client = check(accept4(listener, NULL, NULL, SOCK_NONBLOCK), "accept4");
        read_request(events, client);
        print(fault_and_close(forbidden, client));
    }
}
