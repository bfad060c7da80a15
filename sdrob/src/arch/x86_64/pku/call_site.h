/* Reads back from a return address to the import that was called. */
#ifndef SDROB_CALL_SITE_H
#define SDROB_CALL_SITE_H

#include <stddef.h>

/* The address of the slot through which the call went, or NULL. Reads only [base, base + size). */
const void *rob_slot_called_before(const void *return_address, const char *base, size_t size);

#endif
