/* Parses an XML file into a tree, and prints the tree. */
#include "../request.h"

#include <libxml/parser.h>

const void *library_with_globals(void) {
    return xmlReadMemory;
}

long serve(void *argument) {
    const struct request *request = argument;
    xmlDocPtr tree = xmlReadMemory((const char *)request->input, (int)request->size, NULL, NULL,
                                   XML_PARSE_NONET);
    if (!tree)
        return 0;
    xmlChar *text = NULL;
    int size = 0;
    xmlDocDumpMemory(tree, request->stray ? (xmlChar **)request->stray : &text, &size);
    uint64_t sum = text ? digest(0, text, (size_t)size) : 0;
    xmlFree(text);
    xmlFreeDoc(tree);
    return (long)sum;
}
