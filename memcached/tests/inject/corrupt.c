/* Random damage to a domain's memory. Plain noise nearly always faults at once, so most damage is
 * the plausible kind: a number that is slightly off, or a valid pointer in the wrong place. */
#include "corrupt.h"

#include <string.h>

#include "points.h"

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define PAGE 4096

struct span {
    char *start;
    size_t size;
};

static __thread uint64_t state;

static uint64_t below(uint64_t limit) {
    state += 1;
    return ((uint64_t)hash(&state, sizeof(state)) * limit) >> 32;
}

static struct span between(void *start, void *end) {
    return (struct span){start, (char *)end - (char *)start};
}

static struct span live_stack(char *low) {
    char *top = low + (PAGE - (uintptr_t)low % PAGE);
    while (sdrob_caller_owns(top, PAGE))
        top += PAGE;
    return between(low, top);
}

static struct span choose_span(struct exchange *x, long *call, char *stack) {
    conn *c = &x->conn;
    struct span frames = live_stack(stack);
    struct span arguments = call != NULL ? between(call, call + CALL_WORDS) : frames;
    const struct span spans[] = {
        between(x, x + 1),
        between(c, c + 1),
        between(c, &c->event),
        between(&c->rbuf, &c->request_addr),
        between(&c->rbuf, &c->request_addr),
        between(&c->stats, c + 1),
        between(&x->needs_login, &x->io),
        between(&x->resp, &x->resp.request_id),
        between(&x->resp, &x->resp.request_id),
        between(x->resp.wbuf, x->resp.wbuf + 64),
        frames,
        {frames.start, frames.size < 256 ? frames.size : 256},
        arguments,
        arguments,
        arguments,
    };
    return spans[below(COUNT(spans))];
}

static uint64_t choose_word(const struct worker *w) {
    const conn *c = w->conn;
    const void *const pointers[] = {
        c,
        c->rbuf,
        c->rcurr,
        c->item,
        c->ritem,
        c->resp,
        w->exchange,
        w->exchange->resp.wbuf,
        &settings,
        w->thread,
        w->ledger.items[0].item,
        w->ledger.buffer.data,
    };
    const uint64_t numbers[] = {0, 1, 250, 251, 1024, INT_MAX, 1U << 31, UINT32_MAX, UINT64_MAX};
    if (below(2))
        return (uintptr_t)pointers[below(COUNT(pointers))];
    return numbers[below(COUNT(numbers))];
}

static char *choose_place(struct span span, size_t size) {
    return span.start + below(span.size / size) * size;
}

static void damage(const struct worker *w, struct span span) {
    char *place;
    uint32_t number;
    uint64_t word;
    switch (below(6)) {
    case 0:
        place = choose_place(span, 1);
        *place = (char)(*place ^ (1 << below(8)));
        break;
    case 1:
    case 2:
        place = choose_place(span, sizeof(number));
        memcpy(&number, place, sizeof(number));
        number += below(2) ? below(9) - 4 : below(129) - 64;
        memcpy(place, &number, sizeof(number));
        break;
    case 3:
        number = below(GATE_COUNT);
        memcpy(choose_place(span, sizeof(number)), &number, sizeof(number));
        break;
    case 4:
        word = choose_word(w);
        memcpy(choose_place(span, sizeof(word)), &word, sizeof(word));
        break;
    default:
        place = choose_place(span, 1);
        for (size_t left = 1 + below(64); left > 0 && place < span.start + span.size; left--)
            *place++ = (char)below(256);
    }
}

void corrupt(const struct worker *w, long *call, char *stack, uint64_t seed) {
    state = seed << 16;
    do {
        damage(w, choose_span(w->exchange, call, stack));
    } while (below(2));
}
