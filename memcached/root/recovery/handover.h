/* The hand-over memory: a memfd that every image maps. A faulting image may have written anywhere
 * in it, so whatever is read from it has a checksum, or cannot lead to a wrong value. */
#ifndef HANDOVER_H
#define HANDOVER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* Offsets, each a multiple of any page size. Only what is written takes memory. */
#define HANDOVER_NOTES ((off_t)0)
#define HANDOVER_STATE ((off_t)1 << 20)
#define HANDOVER_CONNECTIONS ((off_t)1 << 27)
#define HANDOVER_INPUT ((off_t)1 << 30)

/* What an image writes as it ends. */
enum note {
    NOTE_ENDING,
    NOTE_TRACE,
    NOTE_OFFENDERS,
    NOTE_TALLY,
    NOTE_COUNT
};

/* Makes the memory, or opens the inherited one. False, with errno set, if that fails. */
bool handover_open(void);
int handover_fd(void);

/* Maps part of a file between guard pages, where no overflow of the heap can reach it. */
void *handover_map(int fd, off_t offset, size_t size);

/* Safe in a signal handler. */
void handover_write_note(enum note note, const void *data, size_t size);

/* False, and `data` untouched, unless a whole note of that size is there. */
bool handover_read_note(enum note note, void *data, size_t size);
void handover_clear_notes(void);

#endif
