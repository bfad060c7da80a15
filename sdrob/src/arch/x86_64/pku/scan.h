/* Strict mode on `pku`: no executable byte of the process may start an unsafe sequence. */
#ifndef SDROB_SCAN_H
#define SDROB_SCAN_H

#include <stddef.h>

/* Makes every unsafe sequence in the process harmless, now and whenever the loader maps more code.
 * No other thread may be running. Returns 0, or -1 with the cause in `detail`. If a library that is
 * loaded later cannot be made safe, the process ends with a message before any of it runs. */
int sdrob_scan_start(char *detail, size_t size);

#endif
