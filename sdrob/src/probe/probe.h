/* What the proof at the start runs in a domain. None of it has any rights of its own. */
#ifndef SDROB_PROBE_PROBE_H
#define SDROB_PROBE_PROBE_H

#include <signal.h>
#include <stdbool.h>

#define PROBE_SIGNAL SIGURG

struct probe {
    pid_t process, thread; /* 0, or the running thread, to take a signal first */
    volatile bool written;
};

/* Built with the flags. Writes to its argument, which is root's. */
long rob_probe(void *probe);

/* Built without them. The name lets checked code call it. */
void sdrob_probe_signal(const struct probe *probe);

#endif
