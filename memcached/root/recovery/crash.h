/* The handler of fatal signals outside a domain. It allocates nothing and waits for no lock. */
#ifndef CRASH_H
#define CRASH_H

#include "root/recovery/threads.h"

/* What a fault leads to. */
enum crash_stage {
    CRASH_DIES,     /* as in stock, while stopping */
    CRASH_RETRIES,  /* items are being taken back: start empty */
    CRASH_REVERTS,  /* a new binary is starting: go back to the old one */
    CRASH_GIVES_UP, /* the start is empty already */
    CRASH_RECOVERS,
};

void crash_install(void);
void crash_enter(enum crash_stage stage);

/* Makes a frozen thread end the image, so that its backtrace is known. `waits` for a lock: then the
 * client that it serves is not to blame. */
void crash_frozen(const struct pulse *pulse, uint64_t for_ns, bool waits);

/* For the watchdog, when the thread that should end the image does not. */
void crash_force(void);

/* The earlier image's child that may still be writing a core dump; and a look whether it is done.
 */
void crash_adopt_dumper(pid_t child);
void crash_reap_dumper(void);

#endif
