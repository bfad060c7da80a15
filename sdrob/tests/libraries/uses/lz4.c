/* Compresses a file and expands it again. */
#include "../request.h"

#include <lz4hc.h>
#include <stdlib.h>

const void *library_with_globals(void) {
    return NULL;
}

long serve(void *argument) {
    const struct request *request = argument;
    int size = (int)request->size, room = LZ4_compressBound(size);
    char *packed = malloc((size_t)room), *copy = malloc(request->size);
    int packed_size = LZ4_compress_HC((const char *)request->input, packed, size, room, 3);
    uint64_t sum = 0;
    if (LZ4_decompress_safe(packed, (char *)request->stray ?: copy, packed_size, size) == size)
        sum = digest(digest(0, packed, (size_t)packed_size), copy, request->size);
    free(packed);
    free(copy);
    return (long)sum;
}
