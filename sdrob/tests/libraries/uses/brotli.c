/* Compresses a file and expands it again. */
#include "../request.h"

#include <brotli/decode.h>
#include <brotli/encode.h>
#include <stdlib.h>

const void *library_with_globals(void) {
    return NULL;
}

long serve(void *argument) {
    const struct request *request = argument;
    size_t size = request->size, packed_size = BrotliEncoderMaxCompressedSize(size);
    uint8_t *packed = malloc(packed_size), *copy = malloc(size);
    uint64_t sum = 0;
    if (BrotliEncoderCompress(4, 18, BROTLI_MODE_TEXT, size, request->input, &packed_size,
                              packed) &&
        BrotliDecoderDecompress(packed_size, packed, &size, request->stray ?: copy) ==
            BROTLI_DECODER_RESULT_SUCCESS)
        sum = digest(digest(0, packed, packed_size), copy, size);
    free(packed);
    free(copy);
    return (long)sum;
}
