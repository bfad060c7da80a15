/* Notices a worker or the main thread that has stopped making progress. */
#ifndef WATCHDOG_H
#define WATCHDOG_H

/* On the main thread. `hang_limit_ms` may be 0, for never. */
void watchdog_start(long hang_limit_ms);

#endif
