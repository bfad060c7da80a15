#include "root/recovery/connections.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "root/base/check.h"
#include "root/base/desk.h"
#include "root/base/exports.h"
#include "root/base/fail.h"
#include "root/recovery/digest.h"
#include "root/recovery/ending.h"
#include "root/recovery/handover.h"
#include "root/recovery/threads.h"

#include "proto_text.h"

/* Each descriptor's place for unparsed input, which starts with a checksum. */
#define INPUT_ROOM ((off_t)16 << 20)

static struct record {
    uint64_t check;
    uint64_t inode; /* tells the socket from a later one with the same descriptor */
    struct facts {
        uint64_t tag;
        uint32_t input_size;
        uint8_t protocol, transport, logged_in, unused;
    } facts;
} *records; /* NULL if recovery is off */

static int *claimed;
static size_t claimed_count;
static _Atomic int highest_fd;
static _Atomic bool draining;

void connections_open(void) {
    records = handover_map(handover_fd(), HANDOVER_CONNECTIONS,
                           (size_t)settings.maxconns * sizeof(*records));
}

static bool has_record(int fd) {
    return records != NULL && fd < settings.maxconns;
}

static uint64_t inode_of(int fd) {
    struct stat status;
    return fstat(fd, &status) == 0 && S_ISSOCK(status.st_mode) ? status.st_ino : 0;
}

static void put_facts(int fd, struct facts facts) {
    records[fd].facts = facts;
    records[fd].check = digest(&facts, sizeof(facts), (uint64_t)fd);
}

static bool get_facts(int fd, struct facts *facts) {
    if (!has_record(fd))
        return false;
    *facts = records[fd].facts;
    return records[fd].check == digest(facts, sizeof(*facts), (uint64_t)fd);
}

static bool is_between_requests(const conn *c) {
    return (c->state == conn_read || c->state == conn_new_cmd) && c->resp_head == NULL &&
           c->item == NULL && c->try_read_command != NULL &&
           !(c->sasl_started && needs_file_login(c));
}

static bool can_be_kept(const conn *c) {
    return has_record(c->sfd) && c->ssl == NULL && !IS_UDP(c->transport) &&
           is_between_requests(c) && (!c->sasl_started || c->authenticated);
}

static void note_rest(const conn *c, uint32_t input_size) {
    put_facts(c->sfd, (struct facts){.tag = c->tag,
                                     .input_size = input_size,
                                     .protocol = (uint8_t)c->protocol,
                                     .transport = (uint8_t)c->transport,
                                     .logged_in = c->authenticated});
}

void recovery_note_accept(const conn *listener, int fd, const struct sockaddr_storage *peer) {
    if (!has_record(fd))
        return;
    own_pulse.peer = IS_TCP(listener->transport) ? (const struct sockaddr_in6 *)peer : NULL;
    if (fd > highest_fd)
        highest_fd = fd;
    records[fd].check = 0;
    records[fd].inode = inode_of(fd);
    if (!listener->ssl_enabled)
        put_facts(fd, (struct facts){.tag = listener->tag,
                                     .protocol = (uint8_t)listener->protocol,
                                     .transport = (uint8_t)listener->transport});
}

static __attribute__((noinline)) bool may_begin(conn *c) {
    while (ending_thread != 0 && !upstream_stop_signal()) {
        own_pulse.in_event = false;
        sleep(1);
    }
    if (!draining || (c->state != conn_listening && !is_between_requests(c)))
        return true;
    event_del(&c->event);
    own_pulse.in_event = false;
    return false;
}

bool recovery_begin_event(conn *c) {
    if (records == NULL)
        return true;
    pulse_beat();
    atomic_store_explicit(&own_pulse.in_event, true, memory_order_relaxed);
    if (unlikely(ending_thread != 0 || draining) && !may_begin(c))
        return false;
    bool accepts = c->state == conn_listening;
    atomic_store_explicit(&own_pulse.in_domain, !accepts && c->protocol != proxy_prot,
                          memory_order_relaxed);
    own_pulse.heard_client = true;
    own_pulse.peer = IS_TCP(c->transport) && !accepts ? &c->request_addr : NULL;
    own_pulse.conn = c;
    if (has_record(c->sfd))
        records[c->sfd].check = 0;
    return true;
}

void recovery_note_return(conn *c) {
    if (c->rbytes == 0 && can_be_kept(c))
        note_rest(c, 0);
}

void recovery_end_event(void) {
    if (own_pulse.conn != NULL)
        recovery_note_return(own_pulse.conn);
    own_pulse.conn = NULL;
    atomic_store_explicit(&own_pulse.in_event, false, memory_order_release);
}

/* Once the descriptor is closed, another worker may have both it and the structure. */
void recovery_note_close(const conn *c) {
    if (own_pulse.conn == c)
        own_pulse.conn = NULL;
    if (has_record(c->sfd))
        records[c->sfd].check = 0;
}

static off_t input_offset(int fd) {
    return HANDOVER_INPUT + fd * INPUT_ROOM;
}

static void put_input(conn *c) {
    char *input = desk_waiting_input(c);
    uint64_t check = digest(input, (size_t)c->rbytes, records[c->sfd].inode);
    const struct iovec parts[] = {{&check, sizeof(check)}, {input, (size_t)c->rbytes}};
    ssize_t size = (ssize_t)sizeof(check) + c->rbytes;
    if (size <= INPUT_ROOM && pwritev(handover_fd(), parts, 2, input_offset(c->sfd)) == size)
        note_rest(c, (uint32_t)c->rbytes);
}

static bool get_input(conn *c, size_t size) {
    if (size <= READ_BUFFER_SIZE) {
        upstream_rbuf_alloc(c);
    } else if (size < INPUT_ROOM && (c->rbuf = malloc(size)) != NULL) {
        c->rbuf_malloced = true;
        c->rsize = (int)size;
    }
    uint64_t check = 0;
    char *input = c->rbuf != NULL ? desk_room_for_input(c, size) : NULL;
    const struct iovec parts[] = {{&check, sizeof(check)}, {input, size}};
    if (input == NULL || preadv(handover_fd(), parts, 2, input_offset(c->sfd)) < 0 ||
        check != digest(input, size, records[c->sfd].inode))
        return false;
    c->rcurr = c->rbuf;
    c->rbytes = c->rbuf_filled = (int)size;
    return true;
}

/* On the worker, for every new connection. */
void recovery_resume(conn *c) {
    struct facts facts;
    if (IS_UDP(c->transport) || !get_facts(c->sfd, &facts))
        return;
    c->authenticated |= facts.logged_in != 0;
    if (facts.logged_in && needs_file_login(c))
        c->try_read_command = try_read_command_ascii;
    if (facts.input_size == 0)
        return;
    records[c->sfd].check = 0;
    if (!get_input(c, facts.input_size))
        c->state = conn_closing;
    fallocate(handover_fd(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, input_offset(c->sfd),
              INPUT_ROOM);
    event_active(&c->event, EV_READ, 0);
}

static bool drain(conn *c) {
    struct facts facts;
    if (c->state == conn_closed || c->state == conn_watch)
        return true;
    if (c->rbytes > 0 && can_be_kept(c) && !get_facts(c->sfd, &facts))
        put_input(c);
    return is_between_requests(c);
}

void recovery_worker_turns(LIBEVENT_THREAD *thread) {
    pulse_beat();
    if (likely(!draining))
        return;
    bool drained = true;
    for (int fd = 0; fd <= highest_fd; fd++) {
        if (conns[fd] != NULL && conns[fd]->thread == thread)
            drained &= drain(conns[fd]);
    }
    own_pulse.drained = drained;
}

/* With no requests left to an event, upstream yields at the next boundary between two. */
void connections_drain(void) {
    draining = true;
    __atomic_store_n(&settings.reqs_per_event, 0, __ATOMIC_RELEASE);
}

/* The last descriptor stays free, for the files and sockets of this image's start. */
bool connections_claim(int fd) {
    struct facts facts;
    if (fd >= settings.maxconns - 1 || !get_facts(fd, &facts) || records[fd].inode == 0 ||
        records[fd].inode != inode_of(fd))
        return false;
    if (claimed == NULL && (claimed = calloc((size_t)settings.maxconns, sizeof(*claimed))) == NULL)
        fail_to_start("no memory for the connections");
    claimed[claimed_count++] = fd;
    return true;
}

size_t connections_count(void) {
    return claimed_count;
}

void connections_resume(void) {
    for (size_t i = 0; i < claimed_count; i++) {
        int fd = claimed[i];
        struct facts facts;
        if (fd > highest_fd)
            highest_fd = fd;
        if (get_facts(fd, &facts))
            dispatch_conn_new(fd, conn_new_cmd, EV_READ | EV_PERSIST, READ_BUFFER_CACHED,
                              facts.transport, NULL, facts.tag, facts.protocol);
        else
            close(fd);
    }
    free(claimed);
    claimed = NULL;
}
