/* The optional parts of the server; `enum part` is in recovery.h. All sets here are of its bits. */
#ifndef PARTS_H
#define PARTS_H

#include <stddef.h>

#define PARTS_TEXT_SIZE 64

/* Those that this image has been asked to use. Safe in a signal handler. */
unsigned parts_used(void);

/* Call the first before upstream starts its threads, and the second after. */
void parts_switch_off(unsigned parts);
void parts_stop_slab_moves(void);

/* Gives the slab mover back to upstream, which must stop it and record it in the restart file. */
void parts_release_slab_moves(void);

/* Their names with commas, or "none". */
const char *parts_text(unsigned parts, char text[PARTS_TEXT_SIZE]);

#endif
