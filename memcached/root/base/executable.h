/* Where the server's own image lies in memory. */
#ifndef EXECUTABLE_H
#define EXECUTABLE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Call once, before the others. */
void executable_locate(void);

/* Whether the range lies in the read-only data, and does not run past the end of a string there. */
bool is_constant(const void *address, size_t size);

/* The address as addr2line wants it, or 0 if it is outside the image. */
uintptr_t executable_offset(const void *address);

/* The linker's id of this build, in hexadecimal. */
const char *executable_build_id(void);

#endif
