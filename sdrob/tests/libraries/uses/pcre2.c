/* Swaps the pairs of capitalised words in a text file. */
#include "../request.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

const void *library_with_globals(void) {
    return NULL;
}

long serve(void *argument) {
    const struct request *request = argument;
    int error;
    PCRE2_SIZE place, size = STRAY_SIZE;
    pcre2_code *pattern = pcre2_compile((PCRE2_SPTR) "(\\p{Lu}\\w+)\\s+(\\p{Lu}\\w+)",
                                        PCRE2_ZERO_TERMINATED, PCRE2_UTF, &error, &place, NULL);
    PCRE2_UCHAR *output = malloc(size);
    int count = pcre2_substitute(pattern, request->input, request->size, 0, PCRE2_SUBSTITUTE_GLOBAL,
                                 NULL, NULL, (PCRE2_SPTR) "$2 $1", PCRE2_ZERO_TERMINATED,
                                 request->stray ?: output, &size);
    uint64_t sum = count > 0 ? digest(0, output, size) : 0;
    free(output);
    pcre2_code_free(pattern);
    return (long)sum;
}
