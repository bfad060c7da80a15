/* A small library with the habits of real ones. Each function fits sdrob_run. */
#ifndef CODEC_H
#define CODEC_H

#include <stddef.h>

/* Uses no globals. Returns a copy of the text, from malloc, in capitals. */
long codec_shout(void *text);
long codec_release(void *block);
long codec_give_up(void *unused);

/* Its allocator, which a program may replace. */
extern void *(*codec_allocate)(size_t size);

/* Each returns how often it has been called: the first counts in a thread-local, from 41. */
long codec_count_in_thread(void *unused);
long codec_count(void *unused);

/* Looks a byte up in a table that it builds on the heap at first use; the right answer is 1. Unless
 * `wild` is NULL, it then writes there. */
long codec_look_up(void *wild);

#endif
