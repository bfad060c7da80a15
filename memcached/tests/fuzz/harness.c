/* Starts the server on a thread, and talks to it over socket pairs. */
#include <poll.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>

#include <sanitizer/common_interface_defs.h>

#include "tests/inject/audit.h"

#include "fuzz.h"

#define MAX_FLAGS 32
#define PAUSE_US 100
#define PATIENCE 100000 /* pauses */

int server_main(int argc, char **argv);

static const uint8_t header[UDP_HEADER_SIZE] = {0, 1, 0, 0, 0, 1, 0, 0};

static struct settings initial_settings;
static int datagram_socket = -1;
static int event_signal; /* the worker's, after events on the datagram socket */
static atomic_bool anonymous;
static _Atomic enum {
    FIRST_EVENT,
    LATER_EVENTS,
    ENDING,
    ENDED
} datagram_phase;

static void check(bool condition, const char *failure) {
    if (!condition) {
        /* Unlike stderr, this stays open when libFuzzer silences the server. */
        __sanitizer_report_error_summary(failure);
        abort();
    }
}

static bool needs_login(void) {
    return settings.sasl || settings.auth_file != NULL;
}

static void *serve(void *flags) {
    static char *words[MAX_FLAGS + 1] = {"memcached"};
    int count = 1;
    while (flags != NULL && count < MAX_FLAGS)
        words[count++] = strsep((char **)&flags, " ");
    exit(server_main(count, words));
}

/* Returns the client's end. */
static int open_connection(bool datagram) {
    int ends[2];
    int type = datagram ? SOCK_DGRAM : SOCK_STREAM;
    check(socketpair(AF_UNIX, type | SOCK_NONBLOCK, 0, ends) == 0, "no socket pair");
    dispatch_conn_new(ends[1], datagram ? conn_read : conn_new_cmd, EV_READ | EV_PERSIST,
                      datagram ? UDP_READ_BUFFER_SIZE : READ_BUFFER_CACHED,
                      datagram ? udp_transport : local_transport, NULL, 0,
                      settings.binding_protocol);
    return ends[0];
}

static bool has_fixture(const char *key, size_t size) {
    bool on_disk = ext_storage != NULL && size > settings.ext_item_size;
    uint32_t hv = hash(key, strlen(key));
    item_lock(hv);
    const item *it = assoc_find(key, strlen(key), hv);
    bool found = it != NULL && (size_t)it->nbytes == size + 2 && it->exptime == 0 &&
                 (!on_disk || (it->it_flags & ITEM_HDR));
    item_unlock(hv);
    return found;
}

static void fill(item *it, size_t size) {
    if (!(it->it_flags & ITEM_CHUNKED)) {
        memset(ITEM_data(it), '1', size);
        memcpy(ITEM_data(it) + size, (char[]){'\r', '\n'}, 2);
        return;
    }
    item_chunk *chunk = (item_chunk *)ITEM_schunk(it);
    for (int left = (int)size + 2; left > 0; left -= chunk->used) {
        chunk = do_item_alloc_chunk(chunk, left);
        check(chunk != NULL, "no memory for a fixture");
        chunk->used = left < chunk->size ? left : chunk->size;
        memset(chunk->data, '1', chunk->used);
    }
    memcpy(chunk->data + chunk->used - 2, (char[]){'\r', '\n'}, 2);
}

static void restore_fixture(const char *key, size_t size) {
    if (has_fixture(key, size))
        return;
    item *it = item_alloc(key, strlen(key), 0, 0, (int)size + 2);
    check(it != NULL, "no memory for a fixture");
    fill(it, size);
    ITEM_set_cas(it, 0);
    store_item(it, NREAD_SET, get_worker_thread(0), NULL, NULL, get_cas_id(), false);
    item_remove(it);
    for (int i = 0; !has_fixture(key, size); i++, usleep(PAUSE_US))
        check(i < PATIENCE, "a fixture did not reach extstore");
}

/* The items are those of the campaign's scenarios, which seed the corpus. */
static void restore(void) {
    if (settings.maxbytes != initial_settings.maxbytes)
        slabs_adjust_mem_limit(initial_settings.maxbytes);
    /* Items take milliseconds to reach extstore, so there they stay from one input to the next. */
    if (ext_storage == NULL)
        item_flush_before(1);
    initial_settings.lru_crawler = settings.lru_crawler;
    settings = initial_settings;
    start_item_crawler_thread();
    restore_fixture("key", 2);
    restore_fixture("small", 16);
    restore_fixture("medium", 2000);
    restore_fixture("chunked", 40000);
}

int LLVMFuzzerInitialize(int *argc, char ***argv) {
    const char *flags = getenv("SDROB_FUZZ_FLAGS");
    check(flags != NULL, "run this with python -m mcsdrob.campaign.fuzz");
    pthread_t thread;
    check(pthread_create(&thread, NULL, serve, strdup(flags)) == 0, "no thread for the server");
    while (settings.socketpath == NULL || access(settings.socketpath, F_OK) != 0)
        usleep(PAUSE_US);
    initial_settings = settings;
    event_signal = eventfd(0, 0);
    if (!needs_login())
        datagram_socket = open_connection(true);
    restore();
    return 0;
}

const char *__asan_default_options(void) {
    return "detect_stack_use_after_return=0:allocator_may_return_null=1:quarantine_size_mb=16";
}

/* Discards what has arrived. False at the end of a stream. */
static bool drain(int fd) {
    static __thread char sink[1 << 16];
    ssize_t count;
    while ((count = recv(fd, sink, sizeof(sink), 0)) > 0) {
    }
    return count < 0 && errno == EAGAIN;
}

static void run_stream(const uint8_t *bytes, size_t size) {
    struct pollfd client = {open_connection(false), POLLIN, 0};
    send(client.fd, bytes, size, MSG_NOSIGNAL);
    shutdown(client.fd, SHUT_WR);
    while (drain(client.fd))
        poll(&client, 1, -1);
    close(client.fd);
}

static void wait_for_datagram_event(void) {
    struct pollfd both[] = {{event_signal, POLLIN, 0}, {datagram_socket, POLLIN, 0}};
    eventfd_t count;
    do {
        poll(both, 2, -1);
        drain(datagram_socket);
    } while (both[0].revents == 0);
    eventfd_read(event_signal, &count);
}

/* An event of one input may still be running when the next input begins. */
static pthread_mutex_t phase_lock = PTHREAD_MUTEX_INITIALIZER;
static bool is_first_event;

/* This connection never closes, so a last datagram asks for a rollback, which resets it. */
static void run_datagram(const uint8_t *bytes, size_t size) {
    struct iovec parts[] = {{(void *)header, sizeof(header)}, {(void *)bytes, size}};
    pthread_mutex_lock(&phase_lock);
    datagram_phase = FIRST_EVENT;
    for (int i = 0; i < 2; i++)
        check(writev(datagram_socket, parts, 2) > 0, "cannot send a datagram");
    pthread_mutex_unlock(&phase_lock);
    wait_for_datagram_event();
    datagram_phase = ENDING;
    send(datagram_socket, header, sizeof(header), 0);
    wait_for_datagram_event();
}

void harness_begin_event(const conn *c) {
    audit_ledger(current_worker);
    if (!IS_UDP(c->transport))
        return;
    pthread_mutex_lock(&phase_lock);
    is_first_event = datagram_phase == FIRST_EVENT;
    bool ends = datagram_phase >= ENDING;
    if (ends) {
        drain(c->sfd);
        if (atomic_exchange(&datagram_phase, ENDED) == ENDING)
            eventfd_write(event_signal, 1);
    }
    pthread_mutex_unlock(&phase_lock);
    if (ends)
        monitor_roll_back();
}

void harness_end_event(const conn *c) {
    if (!IS_UDP(c->transport))
        return;
    if (is_first_event) {
        datagram_phase = LATER_EVENTS;
        eventfd_write(event_signal, 1);
    } else if (datagram_phase == ENDING) {
        /* This event was already running, and may have read the last datagram as a value. */
        send(datagram_socket, header, sizeof(header), 0);
    }
}

void harness_passed_gate(size_t gate) {
    /* Upstream's logger discards a watcher's input too, but as slowly as one byte a second. */
    if (gate == GATE_watch && current_worker->conn->state == conn_watch)
        drain(current_worker->conn->sfd);
    if (anonymous)
        check(audit_needs_no_login(gate) && !current_worker->conn->authenticated,
              "access without authentication");
}

static void require_clean_audit(void) {
    for (int i = 0;; i++, usleep(PAUSE_US)) {
        struct audit audit = audit_take();
        if (audit_is_clean(&audit))
            return;
        char json[256];
        audit_format(&audit, json, sizeof(json));
        check(i < PATIENCE / 4, json);
    }
}

void harness_run(const uint8_t *bytes, size_t size, bool as_datagram) {
    const char *password = getenv("SDROB_FUZZ_PASSWORD");
    anonymous = needs_login() &&
                (password == NULL || memmem(bytes, size, password, strlen(password)) == NULL);
    if (as_datagram && datagram_socket >= 0)
        run_datagram(bytes, size);
    else
        run_stream(bytes, size);
    require_clean_audit();
    restore();
}
