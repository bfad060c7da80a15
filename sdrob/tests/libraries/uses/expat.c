/* Lists the elements and attributes of an XML file. */
#include "../request.h"

#include <expat.h>

struct reader {
    uint64_t sum;
    unsigned char *stray;
};

const void *library_with_globals(void) {
    return NULL;
}

static void on_element(void *data, const char *name, const char **attributes) {
    struct reader *reader = data;
    reader->sum = digest_text(reader->sum, name);
    if (reader->stray && *attributes)
        *reader->stray = 1;
    while (*attributes)
        reader->sum = digest_text(reader->sum, *attributes++);
}

long serve(void *argument) {
    const struct request *request = argument;
    struct reader reader = {0, request->stray};
    XML_Parser parser = XML_ParserCreate(NULL);
    XML_SetUserData(parser, &reader);
    XML_SetStartElementHandler(parser, on_element);
    if (XML_Parse(parser, (const char *)request->input, (int)request->size, 1) != XML_STATUS_OK)
        reader.sum = 0;
    XML_ParserFree(parser);
    return (long)reader.sum;
}
