/* With sdrob_recover=file, the state lies in FILE.sdrob, beside upstream's restart file. */
#ifndef STATE_FILE_H
#define STATE_FILE_H

#include <stdbool.h>
#include <stdint.h>

/* Opens and locks it, or inherits it. `existed` says whether an earlier process had left one. */
int state_file_open(bool *existed);

/* Whether upstream's note of a clean stop is there. */
bool state_file_has_clean_stop(void);

/* A digest of the boot, and of the restart file's inode and size. The kernel keeps a killed
 * process's writes, but after a reboot any page of the file may be an older one. */
uint64_t state_file_machine(void);

#endif
