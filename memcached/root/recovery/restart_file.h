/* Upstream's restart file, as it is after a clean stop. Upstream believes all of it. */
#ifndef RESTART_FILE_H
#define RESTART_FILE_H

#include <stdbool.h>
#include <stdint.h>

/* Call before upstream opens the file, which pads a truncated one with zeros. */
void restart_file_measure(void);

/* Fills in the page table, and checks every class, length and pointer that upstream's loader will
 * use. False if the file is damaged. If we saved it, the seals are checked too, and an item whose
 * seal is broken expires and is counted in `dropped`; otherwise the items are sealed as they are.
 */
bool restart_file_accept(uintptr_t old_base, bool has_seals, uint64_t *dropped);

/* After a kill: forgets the pages that a server without our state has cleared since. */
void restart_file_forget_cleared_pages(void);

#endif
