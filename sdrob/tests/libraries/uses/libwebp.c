/* Encodes the start of a file as a small image, and decodes it. */
#include "../request.h"

#include <stdlib.h>
#include <webp/decode.h>
#include <webp/encode.h>

enum {
    SIDE = 32,
    ROW = 3 * SIDE,
    SIZE = ROW * SIDE,
};

/* It chooses its functions by processor on first use, under a mutex. */
const void *library_with_globals(void) {
    return WebPEncodeRGB;
}

long serve(void *argument) {
    const struct request *request = argument;
    uint8_t *packed = NULL, *pixels = malloc(SIZE);
    size_t size = WebPEncodeRGB(request->input, SIDE, SIDE, ROW, 75, &packed);
    uint64_t sum = 0;
    if (WebPDecodeRGBInto(packed, size, request->stray ?: pixels, SIZE, ROW))
        sum = digest(digest(0, packed, size), pixels, SIZE);
    WebPFree(packed);
    free(pixels);
    return (long)sum;
}
