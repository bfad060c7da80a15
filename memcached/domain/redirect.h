/* Points upstream's writes and library calls at gates. It follows upstream's headers and precedes
 * its code. Nothing in this folder is trusted: it all runs in the domain. */
#ifndef REDIRECT_H
#define REDIRECT_H

/* GATE_CALL(name, up to five arguments) */
#define GATE_CALL(...) GATE_PAD(__VA_ARGS__, 0, 0, 0, 0, 0, 0)
#define GATE_PAD(name, a, b, c, d, e, ...)                                                         \
    sdrob_gate((long)(a), (long)(b), (long)(c), (long)(d), (long)(e), GATE_##name)

/* Items */
#undef ITEM_set_cas
#define ITEM_set_cas(it, cas) item_set_cas(it, cas)
#define ITEM_change_cas(it, cas) item_set_cas(it, cas)
#define ITEM_fill(to, from, size) GATE_CALL(copy, to, from, size)
#define ITEM_set_exptime(it, time) GATE_CALL(item_set_exptime, it, time)
#define ITEM_set_flag(it, flag) GATE_CALL(item_set_flag, it, flag, true)
#define ITEM_clear_flag(it, flag) GATE_CALL(item_set_flag, it, flag, false)
#define item_terminate(it) GATE_CALL(draft_terminate, it)
#define item_flush_before(time) GATE_CALL(flush, time)
#define hash(key, size) ((uint32_t)GATE_CALL(key_hash, key, size))
static void item_set_cas(item *it, uint64_t cas);

/* Settings: a local copy hides the global one, and is committed when the function returns. */
#define EDITS_SETTINGS                                                                             \
    struct settings settings __attribute__((cleanup(settings_commit))) =                           \
        *(const struct settings *)GATE_CALL(settings_begin)
static void settings_commit(const struct settings *edited);

/* These calls do nothing here, which is right only for those in ../reviewed/calls.txt. The build
 * looks for others, with LISTING_CALLS defined. */
#ifndef LISTING_CALLS
#define pthread_mutex_lock(mutex) ((void)0)
#define pthread_mutex_unlock(mutex) (current_exchange->counted = true)
#define free(block) ((void)(block))
#define event_del(event) ((void)0)
#endif

#undef LOGGER_LOG
#define LOGGER_LOG(log, subject, event, ...)                                                       \
    do {                                                                                           \
        if (((const logger *)(log))->eflags & (subject))                                           \
            LOG_##event(__VA_ARGS__);                                                              \
    } while (0)
#define LOG_LOGGER_ITEM_STORE(it, status, command, key, size, ...)                                 \
    GATE_CALL(log_failed_store, key, size, status, command)
#define LOG_LOGGER_DELETIONS(it, command) GATE_CALL(log_deletion, it, command)

#undef fprintf
#define fprintf(stream, ...) print_verbose(__VA_ARGS__)
#define fputc(byte, stream) print_verbose("%c", byte)
#define fwrite(text, size, count, stream) GATE_CALL(print, text, (size) * (count))
#define strerror(number) ((const char *)GATE_CALL(error_text, number))
static int print_verbose(const char *format, ...) __attribute__((format(printf, 1, 2), cold));

#define getpid() (facts()->pid)
#define getrusage(who, out) (*(out) = facts()->usage)
#define event_get_version() (facts()->libevent_version)
static const struct stats_facts *facts(void);

#define raise(signal_number) GATE_CALL(shutdown, signal_number)
#define recvfrom(fd, to, size, flags, peer, peer_size) with_errno(GATE_CALL(read_datagram))
static long with_errno(long result);

#endif
