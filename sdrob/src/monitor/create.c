#include "monitor/create.h"

#include "base/settings.h"
#include "monitor/domain.h"
#include "monitor/registry.h"
#include "monitor/thread.h"

#define DATA_OPTIONS (SDROB_DATA_DOMAIN | SDROB_SCRUB | SDROB_SHARED | DEFAULT_OPTIONS)
#define FEATURE_OPTIONS                                                                            \
    (SDROB_ISOLATED_DOMAIN | SDROB_RETURN_TO_PARENT | SDROB_SHARED | SDROB_TRUSTED)
#define EXECUTION_OPTIONS                                                                          \
    (SDROB_EXECUTION_DOMAIN | SDROB_SCRUB | SDROB_NO_TIME_LIMIT | FEATURE_OPTIONS | DEFAULT_OPTIONS)

pthread_mutex_t rob_membership_lock = PTHREAD_MUTEX_INITIALIZER;

size_t rob_size_setting(enum sdrob_setting setting) {
    return round_up((size_t)rob_settings[setting], GRANULE);
}

size_t rob_pool_size(void) {
    size_t size = rob_size_setting(SDROB_SET_HEAP_SIZE);
    size_t limit = rob_size_setting(SDROB_SET_HEAP_LIMIT);
    return size < limit ? size : limit;
}

static bool has_both(int options, int one, int other) {
    return (options & one) && (options & other);
}

int rob_check_options(int udi, int options) {
    int allowed = options & SDROB_DATA_DOMAIN ? DATA_OPTIONS : EXECUTION_OPTIONS;
    if (udi <= 0 || !(options & (SDROB_DATA_DOMAIN | SDROB_EXECUTION_DOMAIN)) ||
        (options & ~allowed) ||
        has_both(options, SDROB_ISOLATED_DOMAIN, SDROB_NONISOLATED_DOMAIN) ||
        has_both(options, SDROB_RETURN_TO_PARENT, SDROB_RETURN_TO_CURRENT))
        return SDROB_ERR_INVALID;
    return SDROB_OK;
}

int rob_make_domain(struct context *parent, int udi, int options, struct domain **made) {
    if (rob_find(udi) != NULL)
        return SDROB_ERR_EXISTS;
    *made = rob_domain_new(parent, options & ~DEFAULT_OPTIONS);
    if (*made == NULL)
        return SDROB_ERR_NO_MEMORY;
    if (!is_data(*made) && !rob_context_new(*made, rob_size_setting(SDROB_SET_STACK_SIZE),
                                            is_shared(*made) ? 0 : rob_pool_size()))
        return SDROB_ERR_NO_MEMORY;
    rob_name(*made, udi);
    return SDROB_OK;
}

int rob_create(int udi, int options) {
    int result = rob_check_options(udi, options);
    if (result == SDROB_OK && (options & FEATURE_OPTIONS))
        result = rob_explain(SDROB_ERR_UNSUPPORTED, "libsdrob-core.a has no domains of that kind");
    if (result == SDROB_OK && (options & SDROB_EXECUTION_DOMAIN))
        result = rob_thread_prepare(options);
    if (result != SDROB_OK)
        return result;
    struct domain *domain;
    pthread_mutex_lock(&rob_membership_lock);
    result = rob_make_domain(NULL, udi, options, &domain);
    pthread_mutex_unlock(&rob_membership_lock);
    return result;
}
