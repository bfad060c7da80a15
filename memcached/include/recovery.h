/* The hooks that recovery needs in upstream's files; docs/recovery.md explains the whole. With
 * recovery off, each leaves upstream's behaviour as it is. */
#ifndef RECOVERY_H
#define RECOVERY_H

#include "recovery_threads.h"

/* The steps of main, in this order (recovery/steps.c). */
int recovery_begin(int argc, char **argv); /* gives the count of arguments to parse */
void recovery_options_parsed(void);
bool recovery_is_successor(void); /* an earlier image has detached already */
void recovery_arm(void);
bool recovery_follows(void);   /* another image, or a killed process: there was no clean stop */
bool recovery_has_items(void); /* and will take its items back */
void recovery_forgive_or_abort(void); /* for an unreadable note of a clean stop */
void *recovery_open_memory(void *restart_file, bool preallocate);
bool recovery_fill_slabs(bool clean_file, uint64_t file_base, rel_time_t file_time);
int64_t recovery_clock_origin(int64_t fresh);
void recovery_start_threads(void);
void recovery_serve(void);
void recovery_disarm(void);
void recovery_close(void);

/* recovery/parts.c. The optional parts, which are switched off if they keep faulting. */
enum part {
    PART_DUMPS = 1,
    PART_CRAWLER = 2,
    PART_WATCHERS = 4,
    PART_SLAB_MOVES = 8,
    PART_RELOADS = 16
};
bool recovery_is_off(enum part part);
bool recovery_uses(enum part part); /* notes the use, and says whether the part is on */

/* recovery/state.c */
void recovery_note_cas(uint64_t id);
void recovery_note_flush(rel_time_t oldest_live); /* also sets upstream's mark */
void recovery_note_memory_limit(size_t bytes);

/* recovery/arena.c. The first zeroes `size` bytes of a page, and then notes its new class. */
void recovery_clear_page(void *page, size_t size, unsigned class_id);
size_t recovery_page_stride(size_t size);
bool recovery_keeps(const void *address); /* it lies in a slab page that outlasts the image */

/* recovery/seal.c. All need the item's lock. A seal that is made or edited stays open, and so
 * invalid, until seal_close: a command's edits count all together or not at all. */
void seal_make(item *it);
void seal_edit(item *it);
void seal_break(item *it);
void seal_move(item *from, item *copy);

/* Every item_unlock comes here, and after a read there is nothing to close. */
extern __thread item *seal_open_item __attribute__((tls_model("initial-exec")));
void seal_close_item(void);
static inline void seal_close(void) {
    if (unlikely(seal_open_item != NULL))
        seal_close_item();
}

/* recovery/connections.c */
void recovery_note_accept(const conn *listener, int fd, const struct sockaddr_storage *peer);
void recovery_resume(conn *c);
bool recovery_begin_event(conn *c); /* false if the event must wait for the next image */
void recovery_end_event(void);
void recovery_note_return(conn *c);
void recovery_note_close(const conn *c);
void recovery_worker_turns(LIBEVENT_THREAD *thread);

/* recovery/listeners.c. As bind, but takes over the socket of an earlier image. */
int recovery_bind(int fd, const struct sockaddr *address, socklen_t size);
bool recovery_has_listeners(void);

/* recovery/files.c. Where to read a file from, and that it has been loaded without an error. */
const char *recovery_file(const char *path);
void recovery_keep_file(const char *path);
void recovery_keep_lua_files(void);

/* The first image's file, even if its name has since been removed. */
int recovery_open_restart_file(void);

/* recovery/journal.c */
void recovery_stats(ADD_STAT add_stats, void *c);

#endif
