/* Replacing the image. The next one gets our arguments, and learns from its environment why it
 * runs and which descriptors are meant for it. Both are kept in read-only memory. */
#ifndef LAUNCH_H
#define LAUNCH_H

#include <stdbool.h>
#include <sys/types.h>

/* Each is the letter that stands for it in the environment. */
enum arrival {
    ARRIVAL_FIRST = 0,
    ARRIVAL_PROBE = 'p',   /* only to say whether it could take over */
    ARRIVAL_FAULT = 'f',   /* after a fault or a freeze */
    ARRIVAL_RETRY = 'r',   /* after a fault in taking items back */
    ARRIVAL_UPGRADE = 'u', /* in place of an image that drained its connections */
    ARRIVAL_REVERT = 'b',  /* back, after the new binary failed to start */
};

/* Call first, before the arguments are parsed in place. */
void launch_begin(int argc, char **argv);
enum arrival launch_arrival(void);

/* Call once the process has its final id and user. */
void launch_prepare(long format);
long launch_earlier_format(void);

/* The path that the first image was started by. */
const char *launch_path(void);

/* A descriptor that every later image inherits under a name. launch_inherited gives -1 for none. */
void launch_bequeath(const char *name, int fd);
int launch_inherited(const char *name);
/* The inherited descriptor, or else the one that `open_anew` gives, which is bequeathed. */
int launch_open_once(const char *name, int (*open_anew)(void));
bool launch_is_bequeathed(int fd);
void launch_forget(const char *name);

/* Runs the binary open as `program`, or this one if that is -1, with all signals blocked and
 * `pending`, unless 0, waiting for it. Safe in a signal handler. Returns only on failure. */
void launch(int program, enum arrival arrival, int pending);

/* Both are safe in a signal handler. A child must close the clients' sockets, or they stay open. */
pid_t launch_fork(void);
void launch_close_from(int first);

/* Starts `program` as a child, to probe it, with `output` as its stdout and stderr. Stock would
 * start a second server, so the arguments end in -V. Gives the child's id, or -1. */
pid_t launch_probe(int program, int output);

#endif
