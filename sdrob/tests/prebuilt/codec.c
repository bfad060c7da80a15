#include "codec.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define TABLE_SIZE 64

void *(*codec_allocate)(size_t size) = malloc;
static void (*volatile release)(void *block) = free;

static __thread long calls_in_thread = 40;
static long calls;
static char *table;

long codec_shout(void *text) {
    size_t size = strlen(text) + 1;
    char *scratch = realloc(codec_allocate(1), size), *copy = strdup(text);
    for (size_t i = 0; i < size; i++)
        scratch[i] = (char)toupper(copy[i]);
    release(copy);
    return (long)scratch;
}

long codec_release(void *block) {
    free(block);
    return 0;
}

long codec_give_up(void *unused) {
    (void)unused;
    abort();
}

long codec_count_in_thread(void *unused) {
    (void)unused;
    return ++calls_in_thread;
}

long codec_count(void *unused) {
    (void)unused;
    return ++calls;
}

long codec_look_up(void *wild) {
    if (table == NULL)
        table = memset(codec_allocate(TABLE_SIZE), 1, TABLE_SIZE);
    char *input = memset(codec_allocate(TABLE_SIZE), 'A', TABLE_SIZE);
    long answer = ((volatile unsigned char *)table)[TABLE_SIZE / 2];
    if (wild != NULL)
        *(volatile char *)wild = 1;
    release(input);
    return answer;
}

/* As many libraries do. It would crash on a table that lay in a lost heap. */
__attribute__((destructor)) static void clean_up(void) {
    if (table != NULL && table[0] != 1)
        abort();
    free(table);
}
