#include "features/statics.h"

#include <unistd.h>

#include "base/lookup.h"
#include "features/placing.h"
#include "monitor/rollback.h"

/* toolchain/checks/x86_64/storage.py writes these. */
#define LISTING_MARK UINT64_C(0x5354415449435301)
struct listing {
    uint64_t mark;
    const int *guard;
    char *address;
    size_t size;
};

#define PAUSE_MICROSECONDS 200
#define MOST_PAUSES 10000

/* A compiler may split one static into several. */
static const struct listing *next_listing(const struct module *module, const int *guard,
                                          const struct listing *last) {
    ElfW(Phdr) relro = rob_module_segment(module, PT_GNU_RELRO);
    const char *start = rob_module_address(module, round_up(relro.p_vaddr, sizeof(void *)));
    const char *end = rob_module_address(module, relro.p_vaddr + relro.p_memsz);
    for (const char *at = last != NULL ? (const char *)(last + 1) : start;
         at + sizeof(struct listing) <= end; at += sizeof(void *)) {
        const struct listing *listing = (const void *)at;
        if (listing->mark == LISTING_MARK && listing->guard == guard)
            return listing;
    }
    return NULL;
}

static bool may_write(const struct context *caller, const int *guard) {
    return caller == NULL ||
           ((uintptr_t)guard % sizeof *guard == 0 && rob_can_write(caller, guard, sizeof *guard));
}

/* These three are under rob_placing_lock. */

static struct placement *holder_of(const int *guard) {
    struct placement *each;
    LIST_FOREACH(each, &rob_placements, link) {
        if (each->guard != NULL && each->guard == guard)
            break;
    }
    return each;
}

static void take_back(const int *guard) {
    for (struct placement *each; (each = holder_of(guard)) != NULL;)
        rob_unplace(each);
}

static bool hand_over(struct domain *domain, const struct module *module, int *guard) {
    for (const struct listing *each = NULL; (each = next_listing(module, guard, each)) != NULL;) {
        struct placement *placement;
        if (rob_place(domain, each->address, each->size, &placement) != SDROB_OK) {
            take_back(guard);
            rob_guard_set(guard, 0);
            return false;
        }
        placement->guard = guard;
    }
    return true;
}

static bool is_idle_here(const struct domain *domain) {
    return domain->thread != NULL && domain->thread == rob_self.thread &&
           !is_entered(LIST_FIRST(&domain->contexts));
}

static bool is_built_for(const struct context *caller, const int *guard) {
    pthread_mutex_lock(&rob_placing_lock);
    const struct placement *holder = holder_of(guard);
    bool is_built = holder != NULL && holder->domain == caller->domain && holder->is_built;
    pthread_mutex_unlock(&rob_placing_lock);
    return is_built;
}

/* `module` is NULL if the caller can write the static as it is. */
static bool try_to_take(const struct context *caller, const struct module *module, int *guard,
                        bool by_force) {
    pthread_mutex_lock(&rob_placing_lock);
    const struct placement *holder = holder_of(guard);
    if (holder != NULL && (by_force || is_idle_here(holder->domain)))
        take_back(guard);
    bool is_taken = __sync_bool_compare_and_swap(guard, 0, GUARD_BUSY);
    bool failed = is_taken && module != NULL && !hand_over(caller->domain, module, guard);
    pthread_mutex_unlock(&rob_placing_lock);
    if (failed)
        rob_roll_back_caller(SDROB_CAUSE_ASSERT, "no room for a function's static");
    return is_taken;
}

bool rob_static_acquire(struct context *caller, int *guard) {
    struct module module;
    bool needs_pages = !may_write(caller, guard);
    if (needs_pages && is_built_for(caller, guard))
        return false;
    if (needs_pages && (is_vault(caller->domain) || rob_region_of(guard) != NULL ||
                        !rob_module_at(guard, &module) || !next_listing(&module, guard, NULL)))
        rob_roll_back_caller(SDROB_CAUSE_STORE, "a function's static that the domain cannot have");
    for (long pauses = 0; !(__atomic_load_n(guard, __ATOMIC_ACQUIRE) & GUARD_BUILT); pauses++) {
        if (pauses > MOST_PAUSES && caller != NULL)
            rob_roll_back_caller(SDROB_CAUSE_STORE, "a function's static that another domain has");
        if (try_to_take(caller, needs_pages ? &module : NULL, guard, pauses > MOST_PAUSES))
            return true;
        usleep(PAUSE_MICROSECONDS);
    }
    return false;
}

void rob_static_release(struct context *caller, int *guard, bool is_built) {
    if (may_write(caller, guard)) {
        rob_guard_set(guard, is_built ? GUARD_BUILT : 0);
        return;
    }
    pthread_mutex_lock(&rob_placing_lock);
    struct placement *holder = holder_of(guard);
    if (holder != NULL && holder->domain == caller->domain) {
        holder->is_built = is_built;
        if (!is_built)
            take_back(guard);
    }
    pthread_mutex_unlock(&rob_placing_lock);
}
