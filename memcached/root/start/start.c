/* Process-wide set-up, and the slabs' memory. */
#include <stdlib.h>

#include "root/base/executable.h"
#include "root/base/fail.h"
#include "root/base/options.h"
#include "root/base/worker.h"
#include "root/report/limit.h"
#include "root/report/log.h"

/* The slabs and the hash table. */
#define DATA_DOMAINS 2

/* Domain code recurses nowhere; its largest frame is a line of verbose output. */
#define DOMAIN_STACK_SIZE (256L * 1024)

/* The exchange is all that it allocates. */
#define DOMAIN_HEAP_LIMIT (16L * 1024 * 1024)

/* CPU time in one event. Honest events take microseconds, the largest multi-gets milliseconds. */
#define DEFAULT_TIME_LIMIT_MS 2000

/* An option wins over the library's environment variable, and that over our default. */
static void choose(enum sdrob_setting setting, long option, const char *variable, long fallback) {
    if (option != OPTION_UNSET)
        must(sdrob_set(setting, option));
    else if (getenv(variable) == NULL)
        must(sdrob_set(setting, fallback));
}

static void warn_of_few_keys(void) {
    int keys = sdrob_key_count() - DATA_DOMAINS;
    if (settings.num_threads > keys)
        log_notice("%d workers take turns with %d protection keys, which is safe but slow; "
                   "use fewer workers, or -o sdrob_backend=soft",
                   settings.num_threads, keys);
}

static void announce(void) {
    long backend = sdrob_get(SDROB_SET_BACKEND);
    if (backend == SDROB_BACKEND_OFF) {
        log_notice("backend=off: requests are not isolated");
        return;
    }
    log_notice("backend=%s strict=%s time_limit_ms=%ld scrub=%s", sdrob_backend_name(backend),
               sdrob_get(SDROB_SET_STRICT) ? "on" : "off", sdrob_get(SDROB_SET_TIME_LIMIT_MS),
               options.scrub ? "on" : "off");
    if (backend == SDROB_BACKEND_PKU)
        warn_of_few_keys();
    if (settings.proxy_enabled)
        log_notice("the proxy runs unisolated: a fault in it stops the server");
}

static void refuse_protections_when_off(void) {
    if (sdrob_get(SDROB_SET_BACKEND) != SDROB_BACKEND_OFF)
        return;
    if (sdrob_get(SDROB_SET_STRICT) || options.scrub || options.time_limit_ms > 0 ||
        options.max_rollbacks > 0 || options.ban_after > 0)
        fail_to_start("backend=off cannot give the protection that other sdrob options ask for");
}

void isolation_start(bool detaches) {
    log_open();
    must(sdrob_set(SDROB_SET_VAULT_KEYS, 0));
    choose(SDROB_SET_BACKEND, options.backend, "SDROB_BACKEND", SDROB_BACKEND_AUTO);
    choose(SDROB_SET_STRICT, options.strict, "SDROB_STRICT", false);
    choose(SDROB_SET_TIME_LIMIT_MS, options.time_limit_ms, "SDROB_TIME_LIMIT_MS",
           DEFAULT_TIME_LIMIT_MS);
    choose(SDROB_SET_STACK_SIZE, OPTION_UNSET, "SDROB_STACK_SIZE", DOMAIN_STACK_SIZE);
    choose(SDROB_SET_HEAP_LIMIT, OPTION_UNSET, "SDROB_HEAP_LIMIT", DOMAIN_HEAP_LIMIT);
    must(sdrob_start());
    refuse_protections_when_off();

    must(sdrob_create(SLABS_DOMAIN, SDROB_DATA_DOMAIN));
    must(sdrob_create(HASH_TABLE_DOMAIN, SDROB_DATA_DOMAIN));
    executable_locate();
    announce();
    if (detaches)
        fail_through_parent();
}

void isolation_start_reporter(void) {
    limit_start();
    log_start();
}

void *isolation_alloc_slab_page(size_t size) {
    return sdrob_malloc(SLABS_DOMAIN, size);
}

void isolation_free_slab_page(void *page) {
    sdrob_free(SLABS_DOMAIN, page);
}
