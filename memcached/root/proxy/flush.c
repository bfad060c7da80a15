#include "root/proxy/flush.h"

static const char FLUSH_ALL[] = "flush_all";

/* The proxy makes a node answer by spoiling the word "noreply", which flush_all would then read as
 * its delay. These bytes take that word's place. */
static const char NO_DELAY[] = "0 reply";

static struct proxy_hook_ref *tagged_route(struct proxy_hook *hook) {
    for (int i = 0; i < hook->tagcount; i++) {
        if (memcmp(&hook->tagged[i].tag, "flushall", sizeof(hook->tagged[i].tag)) == 0)
            return &hook->tagged[i].ref;
    }
    return NULL;
}

static bool is_flush_all(mcp_parser_t *request) {
    int length = 0;
    if (request->tok.ntokens == 0)
        return false;
    const char *name = mcmc_token_get(request->request, &request->tok, 0, &length);
    return length == sizeof(FLUSH_ALL) - 1 && memcmp(name, FLUSH_ALL, length) == 0;
}

/* The request keeps command 0: a router's table has no room for CMD_FLUSH_ALL. */
struct proxy_hook_ref *proxy_flush_route(struct proxy_hook *hooks, mcp_parser_t *request,
                                         char *command) {
    struct proxy_hook_ref *route = tagged_route(&hooks[CMD_GET]);
    if (route == NULL || !settings.flush_enabled || !is_flush_all(request))
        return NULL;
    if (request->noreply && request->tok.ntokens == 2)
        memcpy(command + request->tok.tokens[1], NO_DELAY, sizeof(NO_DELAY) - 1);
    /* Routes pass on only what has a key. Token 0 cannot be one, so token 1 repeats it. */
    request->keytoken = 1;
    request->tok.tokens[1] = request->tok.tokens[0];
    request->klen = sizeof(FLUSH_ALL) - 1;
    return route;
}
