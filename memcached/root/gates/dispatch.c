/* Turns gates.def into the table that the monitor calls through. */
#include "root/base/check.h"
#include "root/gates/gates.h"

static __attribute__((noinline)) void check_conditions(struct worker *w, unsigned unmet) {
    require(!(unmet & UNFINISHED), "event already finished");
    require(!(unmet & OURS), "connection handed to another thread");
    require(!(unmet & UNLOCKED), "item lock still held");
    require(is_logged_in(w), "not authenticated");
}

static inline struct worker *admit(unsigned conditions) {
    struct worker *w = current_worker;
    unsigned implied = conditions & BEFORE_LOGIN ? UNFINISHED : UNFINISHED | LOGGED_IN;
    unsigned unmet = w->unmet & (conditions | implied);
    if (unlikely(unmet))
        check_conditions(w, unmet);
    return w;
}

/* The gates of a get and a set each become one function. */
#define HOT_GATE(name)                                                                             \
    static __attribute__((flatten)) long enter_##name(long, long, long, long, long)
HOT_GATE(response_start);
HOT_GATE(response_start_get);
HOT_GATE(item_get);
HOT_GATE(draft_alloc);
HOT_GATE(copy);
HOT_GATE(draft_store);
HOT_GATE(item_release);

#define GATE(name, conditions, arguments)                                                          \
    static long enter_##name(long a, long b, long c, long d, long e) {                             \
        struct worker *w = admit(conditions);                                                      \
        (void)w, (void)a, (void)b, (void)c, (void)d, (void)e;                                      \
        return (long)gate_##name arguments;                                                        \
    }
#include "gates.def"
#undef GATE

const sdrob_gate_fn gate_table[GATE_COUNT] = {
#define GATE(name, conditions, arguments) [GATE_##name] = enter_##name,
#include "gates.def"
#undef GATE
};
