/* Parses a JSON file, adds a number, and prints it. */
#include "../request.h"

#include <cjson/cJSON.h>

/* It keeps the place of the last error. */
const void *library_with_globals(void) {
    return cJSON_Parse;
}

long serve(void *argument) {
    const struct request *request = argument;
    cJSON *tree = cJSON_Parse((const char *)request->input);
    if (!tree)
        return 0;
    cJSON_AddItemToObject(tree, "numbers", cJSON_Parse("[0.1, -2.5e300, 12345678901234]"));
    if (request->stray)
        cJSON_PrintPreallocated(tree, (char *)request->stray, STRAY_SIZE, 0);
    char *text = cJSON_Print(tree);
    uint64_t sum = text ? digest_text(0, text) : 0;
    cJSON_free(text);
    cJSON_Delete(tree);
    return (long)sum;
}
