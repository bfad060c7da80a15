/* Decodes a JPEG file. */
#include "../request.h"

#include <stdio.h>
#include <stdlib.h>

#include <jpeglib.h>

/* It remembers which vector instructions the processor has. */
const void *library_with_globals(void) {
    return jpeg_std_error;
}

long serve(void *argument) {
    const struct request *request = argument;
    struct jpeg_error_mgr errors;
    struct jpeg_decompress_struct decoder = {.err = jpeg_std_error(&errors)};
    jpeg_create_decompress(&decoder);
    jpeg_mem_src(&decoder, request->input, request->size);
    jpeg_read_header(&decoder, TRUE);
    jpeg_start_decompress(&decoder);
    size_t size = (size_t)decoder.output_width * (size_t)decoder.output_components;
    JSAMPROW row = malloc(size), target = request->stray ?: row;
    uint64_t sum = 0;
    while (decoder.output_scanline < decoder.output_height &&
           jpeg_read_scanlines(&decoder, &target, 1) == 1)
        sum = digest(sum, row, size);
    jpeg_finish_decompress(&decoder);
    jpeg_destroy_decompress(&decoder);
    free(row);
    return (long)sum;
}
