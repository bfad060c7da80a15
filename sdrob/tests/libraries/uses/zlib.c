/* Compresses a file and expands it again. */
#include "../request.h"

#include <stdlib.h>
#include <zlib.h>

const void *library_with_globals(void) {
    return NULL;
}

long serve(void *argument) {
    const struct request *request = argument;
    uLongf packed_size = compressBound(request->size), size = request->size;
    Bytef *packed = malloc(packed_size), *copy = malloc(size);
    uint64_t sum = 0;
    if (compress(packed, &packed_size, request->input, size) == Z_OK &&
        uncompress(request->stray ?: copy, &size, packed, packed_size) == Z_OK)
        sum = digest(digest(0, packed, packed_size), copy, size);
    free(packed);
    free(copy);
    return (long)sum;
}
