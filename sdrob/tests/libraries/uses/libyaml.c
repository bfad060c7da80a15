/* Lists the scalars of a JSON file, which is also YAML. */
#include "../request.h"

#include <yaml.h>

const void *library_with_globals(void) {
    return NULL;
}

long serve(void *argument) {
    const struct request *request = argument;
    yaml_parser_t parser;
    yaml_event_t event;
    yaml_parser_initialize(&parser);
    yaml_parser_set_input_string(&parser, request->input, request->size);
    uint64_t sum = 0;
    while (yaml_parser_parse(&parser, &event) && event.type != YAML_NO_EVENT) {
        if (event.type == YAML_SCALAR_EVENT)
            sum = digest_text(sum, event.data.scalar.value);
        yaml_event_delete(&event);
        if (request->stray && sum != 0)
            yaml_parser_parse(&parser, (yaml_event_t *)request->stray);
    }
    sum = parser.error == YAML_NO_ERROR ? sum : 0;
    yaml_parser_delete(&parser);
    return (long)sum;
}
