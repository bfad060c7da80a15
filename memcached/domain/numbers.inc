/* Nearly every number in a request is a few plain digits, which need neither libc nor the checks on
 * a call to it. */

enum { MOST_PLAIN_DIGITS = 10 };

static inline bool is_digit(char byte) {
    return byte >= '0' && byte <= '9';
}

/* False if libc must decide: for a space, a sign, another base, or many digits. */
static inline bool read_plain_number(const char *text, char **end, int base, long *number) {
    size_t size = 0;
    for (*number = 0; size < MOST_PLAIN_DIGITS && is_digit(text[size]); size++)
        *number = *number * 10 + (text[size] - '0');
    *end = (char *)text + size;
    return base == 10 && size > 0 && !is_digit(text[size]);
}

static inline long quick_strtol(const char *text, char **end, int base) {
    long number;
    return read_plain_number(text, end, base, &number) ? number : strtol(text, end, base);
}

static inline unsigned long quick_strtoul(const char *text, char **end, int base) {
    long number;
    return read_plain_number(text, end, base, &number) ? (unsigned long)number
                                                       : strtoul(text, end, base);
}
