/* Nearly every number in a request is a few plain digits, which need neither libc nor the checks on
 * a call to it. Upstream's own functions, renamed in upstream.inc, decide on all others. */

enum { MOST_PLAIN_DIGITS = 9 }; /* so it fits 31 bits */

static bool upstream_strtol(const char *text, int32_t *number);
static bool upstream_strtoul(const char *text, uint32_t *number);

static inline bool is_digit(char byte) {
    return byte >= '0' && byte <= '9';
}

/* The number, or -1 unless it is plain and ends its word. */
static inline int32_t plain_number(const char *text) {
    int32_t number = 0;
    size_t size = 0;
    for (; size < MOST_PLAIN_DIGITS && is_digit(text[size]); size++)
        number = number * 10 + (text[size] - '0');
    return size > 0 && (text[size] == ' ' || text[size] == '\r') ? number : -1;
}

inline bool safe_strtol(const char *text, int32_t *number) {
    *number = plain_number(text);
    return *number >= 0 || upstream_strtol(text, number);
}

inline bool safe_strtoul(const char *text, uint32_t *number) {
    int32_t plain = plain_number(text);
    *number = (uint32_t)plain;
    return plain >= 0 || upstream_strtoul(text, number);
}
