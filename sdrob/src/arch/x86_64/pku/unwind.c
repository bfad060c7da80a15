/* libgcc's unwinder follows whatever the stack holds, so a damaged one would make root fault. This
 * knows only the rules of DWARF that GCC and GNU ld use for ordinary functions, and gives up on the
 * others. */
#include "pku/unwind.h"

#include <string.h>

#include "base/ranges.h"

#define INDEX_FORMAT 0x3b031b01 /* version 1, with a sorted table of 32-bit offsets */
#define RBP 6
#define RSP 7

/* The frame ends at the register `base` plus `offset`. %rbp is saved that many words before. */
struct rules {
    size_t base, offset, saved_rbp;
};

static int32_t word_at(const uint8_t *at) {
    int32_t word;
    memcpy(&word, at, sizeof word);
    return word;
}

static size_t take_number(const uint8_t **at) {
    size_t number = 0;
    for (unsigned shift = 0;; shift += 7) {
        number |= (size_t)(**at & 0x7f) << shift;
        if (*(*at)++ < 0x80)
            return number;
    }
}

/* Runs a function's instructions up to `distance` bytes into its code. */
static bool follow(const uint8_t *at, const uint8_t *end, long distance, struct rules *rules) {
    struct rules remembered = *rules;
    while (at < end && distance >= 0) {
        uint8_t code = *at++, operand = code & 0x3f;
        if (code >> 6 == 1) { /* advance_loc */
            distance -= operand;
        } else if (code >> 6 != 0) { /* offset, restore */
            size_t words = code >> 6 == 2 ? take_number(&at) : 0;
            rules->saved_rbp = operand == RBP ? words : rules->saved_rbp;
        } else if (code == 0x02 || code == 0x03) { /* advance_loc1, advance_loc2 */
            distance -= code == 0x02 ? at[0] : at[0] | at[1] << 8;
            at += code - 1;
        } else if (code == 0x0a) {
            remembered = *rules;
        } else if (code == 0x0b) {
            *rules = remembered;
        } else if (code >= 0x0c && code <= 0x0e) { /* def_cfa, its register, its offset */
            rules->base = code != 0x0e ? take_number(&at) : rules->base;
            rules->offset = code != 0x0d ? take_number(&at) : rules->offset;
        } else if (code == 0x2e) { /* GNU_args_size */
            take_number(&at);
        } else if (code != 0) {
            return false;
        }
    }
    return rules->base == RSP || rules->base == RBP;
}

static bool find_rules(const uint8_t *index, const uint8_t *pc, struct rules *rules) {
    if (index == NULL || word_at(index) != INDEX_FORMAT)
        return false;
    const uint8_t *row = index + 12;
    for (int32_t left = word_at(index + 8); left > 1 && index + word_at(row + 8) <= pc; left--)
        row += 8;
    /* An entry: its length, a link, the code's start and size, extra data, the instructions. */
    const uint8_t *entry = index + word_at(row + 4);
    long distance = pc - (index + word_at(row));
    return distance >= 0 && distance < word_at(entry + 12) &&
           follow(entry + 17 + entry[16], entry + 4 + word_at(entry), distance, rules);
}

static bool load(const struct region *stack, const char *at, const void **to) {
    return region_holds(stack, at, sizeof *to) && memcpy(to, at, sizeof *to);
}

bool rob_leave_frame(struct place *place, const char *pc, const void *index,
                     const struct region *stack) {
    struct rules rules = {RSP, sizeof(void *), 0};
    if (!find_rules(index, (const uint8_t *)pc, &rules))
        return false;
    const char *end = (const char *)(rules.base == RSP ? place->sp : place->fp) + rules.offset;
    place->sp = end;
    return load(stack, end - sizeof(void *), &place->pc) &&
           (rules.saved_rbp == 0 ||
            load(stack, end - rules.saved_rbp * sizeof(void *), &place->fp));
}
