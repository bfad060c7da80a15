/* Decodes a PNG file to RGBA. */
#include "../request.h"

#include <png.h>
#include <stdlib.h>

const void *library_with_globals(void) {
    return NULL;
}

long serve(void *argument) {
    const struct request *request = argument;
    png_image image = {.version = PNG_IMAGE_VERSION};
    if (!png_image_begin_read_from_memory(&image, request->input, request->size))
        return 0;
    image.format = PNG_FORMAT_RGBA;
    size_t size = (size_t)PNG_IMAGE_SIZE(image);
    void *pixels = calloc(1, size);
    uint64_t sum = 0;
    if (png_image_finish_read(&image, NULL, request->stray ?: pixels, 0, NULL))
        sum = digest(0, pixels, size);
    free(pixels);
    return (long)sum;
}
