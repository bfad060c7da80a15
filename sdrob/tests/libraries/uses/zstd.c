/* Compresses a file and expands it again. */
#include "../request.h"

#include <stdlib.h>
#include <zstd.h>

const void *library_with_globals(void) {
    return NULL;
}

long serve(void *argument) {
    const struct request *request = argument;
    size_t room = ZSTD_compressBound(request->size), size = request->size;
    void *packed = malloc(room), *copy = malloc(size);
    size_t packed_size = ZSTD_compress(packed, room, request->input, size, ZSTD_CLEVEL_DEFAULT);
    uint64_t sum = 0;
    if (!ZSTD_isError(packed_size) &&
        ZSTD_decompress(request->stray ?: copy, size, packed, packed_size) == size)
        sum = digest(digest(0, packed, packed_size), copy, size);
    free(packed);
    free(copy);
    return (long)sum;
}
