/* flush_all through the built-in proxy. */
#ifndef ROOT_PROXY_FLUSH_H
#define ROOT_PROXY_FLUSH_H

#include "proxy.h"

/* The route for a request that the parser refused: NULL unless it is flush_all, -F is not given,
 * and a route has the tag "flushall". May edit `command`, the request's text, in place. */
struct proxy_hook_ref *proxy_flush_route(struct proxy_hook *hooks, mcp_parser_t *request,
                                         char *command);

#endif
