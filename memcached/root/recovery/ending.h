/* How an image ended, and its last steps. */
#ifndef ENDING_H
#define ENDING_H

#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>

#include "root/base/launch.h"

/* Stored, so new ones go last. */
enum ending_cause {
    ENDING_UNKNOWN,
    ENDING_SEGV,
    ENDING_BUS,
    ENDING_FPE,
    ENDING_ILL,
    ENDING_ABORT,
    ENDING_TRAP,
    ENDING_SYS,
    ENDING_HANG,
    ENDING_KILLED,
    ENDING_UPGRADE,
    ENDING_CAUSES
};

struct ending {
    uint64_t since_ns; /* when clients stopped being served */
    uint64_t address;
    uint32_t cause;
    uint32_t parts_used;
    int32_t dumper;       /* a child that is writing a core dump */
    uint8_t sent;         /* by another process */
    uint8_t in_event;     /* the thread was handling a client's event */
    uint8_t heard_client; /* the image had handled any */
    uint8_t unused;
    char thread[16];
    struct sockaddr_in6 peer; /* whose event it was, if that client is to blame */
    uint32_t padding;
};

const char *ending_cause_name(uint32_t cause);

/* Only one thread ends the image: the first to claim it. From then on no event begins. */
extern _Atomic pid_t ending_thread;
bool ending_claim(void);

/* Lets the other threads finish their events, whose replies a client may have already, and the log
 * its lines; but only briefly, since they may wait for a lock that will never be free. */
void ending_await_others(void);

/* Leaves the counters and the bans to the next image, or takes them from the last. */
void ending_leave_tallies(void);
void ending_take_tallies(void);

/* As launch, but passes on a signal that the main thread has yet to act on. */
void ending_launch(int program, enum arrival arrival);

#endif
