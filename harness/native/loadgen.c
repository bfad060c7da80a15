/*
 * A closed-loop load generator for a Memcached on loopback, cheap enough to saturate one worker.
 *
 * It keeps its connections and takes one command per line, so that a harness can alternate short
 * slices between servers:
 *
 *     load [FIRST END]         stores every key, or those from FIRST to before END
 *     run DEPTH MS POSITION    sends batches of DEPTH requests for MS milliseconds, starting at
 *                              POSITION in the sequence of requests
 *
 * It answers each with "REQUESTS NANOSECONDS". Every byte of every reply is checked, and a miss, an
 * error or a silent server ends it with status 1.
 */
#include "common.h"
#include "traffic.h"

#include <errno.h>
#include <inttypes.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

enum {
    MAX_DEPTH = 1000,
    MAX_CONNECTIONS = 1000,
    MAX_IDLE = 50000,
    MAX_KEYS = 1000000000,
    MAX_VALUE_SIZE = 1000000,
    MAX_RUN_MS = 60000,
    LOAD_DEPTH = 32,
    SPIN_POLLS = 2000,
    SILENCE_LIMIT_MS = 20000,
    RECEIVE_SIZE = 128 * 1024,
};

struct connection {
    int fd;
    struct request batch[MAX_DEPTH];
    size_t count;
    struct progress progress;
    char *output;
    size_t capacity, size, sent;
};

/* One command's work. It ends at whichever of `end` and `deadline` comes first. */
struct job {
    bool is_load;
    size_t depth;
    uint64_t position, end, deadline;
};

static struct connection *connections;
static struct pollfd *waiting;
static size_t connection_count;
static size_t value_size;

static uint64_t parse(const char *name, const char *text, uint64_t low, uint64_t high) {
    char *end = NULL;
    errno = 0;
    uint64_t value = text == NULL ? 0 : strtoull(text, &end, 10);
    if (end == text || *end != '\0' || errno != 0 || value < low || value > high)
        errx(2, "%s must be a number from %" PRIu64 " to %" PRIu64, name, low, high);
    return value;
}

/* One exchange proves that a worker has adopted the connection, and gives an idle one a past. */
static int open_connection(uint16_t port) {
    struct sockaddr_in address = loopback(port);
    struct timeval patience = {.tv_sec = SILENCE_LIMIT_MS / 1000};
    struct linger no_time_wait = {.l_onoff = 1}; /* Thousands of those would use up the ports. */
    int on = 1;
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    if (fd < 0 || setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) != 0 ||
        setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience) != 0 ||
        setsockopt(fd, SOL_SOCKET, SO_LINGER, &no_time_wait, sizeof no_time_wait) != 0 ||
        connect(fd, (struct sockaddr *)&address, sizeof address) != 0)
        err(EXIT_FAILURE, "connecting to port %u", port);

    char reply[4];
    if (send(fd, "mn\r\n", 4, MSG_NOSIGNAL) != 4 || recv(fd, reply, 4, MSG_WAITALL) != 4 ||
        memcmp(reply, "MN\r\n", 4) != 0)
        errx(EXIT_FAILURE, "the server on port %u does not serve a new connection", port);
    return fd;
}

static void send_some(struct connection *c) {
    ssize_t sent = send(c->fd, c->output + c->sent, c->size - c->sent, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent >= 0)
        c->sent += (size_t)sent;
    else if (errno != EAGAIN)
        err(EXIT_FAILURE, "sending");
}

static void receive_some(struct connection *c) {
    static char buffer[RECEIVE_SIZE];
    ssize_t size = recv(c->fd, buffer, sizeof buffer, MSG_DONTWAIT);
    if (size > 0)
        traffic_verify(c->batch, c->count, &c->progress, buffer, (size_t)size);
    else if (size == 0)
        errx(EXIT_FAILURE, "the server closed a connection");
    else if (errno != EAGAIN)
        err(EXIT_FAILURE, "receiving");
}

/* Returns false when the job has no more requests. */
static bool start_batch(struct connection *c, struct job *job) {
    if (job->position == job->end || now_ns() >= job->deadline)
        return false;
    size_t capacity = job->depth * (value_size + FRAMING_LIMIT);
    if (c->capacity < capacity) {
        free(c->output);
        c->output = allocate(1, capacity);
        c->capacity = capacity;
    }
    char *out = c->output;
    for (c->count = 0; c->count < job->depth && job->position < job->end; job->position++) {
        struct request request = job->is_load ? (struct request){(uint32_t)job->position, true}
                                              : traffic_at(job->position);
        c->batch[c->count++] = request;
        out = traffic_encode(out, request);
    }
    c->progress = (struct progress){0};
    c->size = (size_t)(out - c->output);
    c->sent = 0;
    send_some(c);
    return true;
}

/* Spins first: a sleeping client would make the server pay for waking it. */
static void wait_for_events(void) {
    for (int polls = 0; polls <= SPIN_POLLS; polls++) {
        int ready = poll(waiting, connection_count, polls < SPIN_POLLS ? 0 : SILENCE_LIMIT_MS);
        if (ready > 0)
            return;
        if (ready < 0)
            err(EXIT_FAILURE, "poll");
    }
    errx(EXIT_FAILURE, "no reply for %d ms", SILENCE_LIMIT_MS);
}

/* Moves every connection on, and returns how many still expect replies. */
static size_t advance(struct job *job) {
    size_t busy = 0;
    for (size_t i = 0; i < connection_count; i++) {
        struct connection *c = &connections[i];
        if (waiting[i].revents & POLLOUT)
            send_some(c);
        if (waiting[i].revents & ~POLLOUT)
            receive_some(c);
        busy += c->progress.replies < c->count || start_batch(c, job);
        short events = c->sent < c->size ? POLLIN | POLLOUT : POLLIN;
        waiting[i] = (struct pollfd){.fd = c->fd, .events = events};
    }
    return busy;
}

static void perform(struct job job) {
    uint64_t first = job.position;
    uint64_t start = now_ns();
    while (advance(&job) > 0)
        wait_for_events();
    printf("%" PRIu64 " %" PRIu64 "\n", job.position - first, now_ns() - start);
    if (fflush(stdout) != 0)
        err(EXIT_FAILURE, "writing the result");
}

static struct job parse_load(char *line, uint64_t keys) {
    struct job job = {.is_load = true, .depth = LOAD_DEPTH, .end = keys, .deadline = UINT64_MAX};
    if (line != NULL && *line != '\0') {
        job.position = parse("FIRST", strsep(&line, " \n"), 0, keys);
        job.end = parse("END", strsep(&line, " \n"), job.position, keys);
    }
    return job;
}

static struct job parse_command(char *line, uint64_t keys) {
    const char *verb = strsep(&line, " \n");
    if (strcmp(verb, "load") == 0)
        return parse_load(line, keys);
    if (strcmp(verb, "run") != 0)
        errx(2, "unknown command '%s'", verb);
    struct job job = {.end = UINT64_MAX};
    job.depth = parse("DEPTH", strsep(&line, " \n"), 1, MAX_DEPTH);
    job.deadline = now_ns() + parse("MS", strsep(&line, " \n"), 1, MAX_RUN_MS) * NS_PER_MS;
    job.position = parse("POSITION", strsep(&line, " \n"), 0, UINT32_MAX);
    return job;
}

int main(int argc, char **argv) {
    if (argc != 6)
        errx(2, "usage: loadgen PORT KEYS VALUE_SIZE CONNECTIONS IDLE_CONNECTIONS");
    uint16_t port = (uint16_t)parse("PORT", argv[1], 1, UINT16_MAX);
    uint64_t keys = parse("KEYS", argv[2], MIN_KEYS, MAX_KEYS);
    value_size = parse("VALUE_SIZE", argv[3], KEY_LENGTH, MAX_VALUE_SIZE);
    connection_count = parse("CONNECTIONS", argv[4], 1, MAX_CONNECTIONS);
    uint64_t idle = parse("IDLE_CONNECTIONS", argv[5], 0, MAX_IDLE);

    traffic_init((uint32_t)keys, value_size);
    connections = allocate(connection_count, sizeof *connections);
    waiting = allocate(connection_count, sizeof *waiting);
    for (size_t i = 0; i < connection_count; i++)
        connections[i].fd = open_connection(port);
    for (uint64_t i = 0; i < idle; i++)
        open_connection(port);
    if (puts("ready") == EOF || fflush(stdout) != 0)
        err(EXIT_FAILURE, "writing the greeting");

    char line[128];
    while (fgets(line, sizeof line, stdin) != NULL)
        perform(parse_command(line, keys));
    return EXIT_SUCCESS;
}
