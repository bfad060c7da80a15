/* In a cache larger than the CPU's, a lookup mostly waits for memory: the bucket, then each item of
 * its chain. So when the input holds several keys, they are guessed ahead of the parser, and each
 * of those loads is started for all of them side by side. This only reads and prefetches: a wrong
 * guess costs time and no more. Upstream's parser still reads every request. */

/* Only the benchmark builds without, to show what isolation costs by itself. */
#ifndef PREFETCHES
#define PREFETCHES true
#endif

enum {
    BATCH = 20,        /* keys; by default, upstream serves as many requests in one event */
    CHAIN_DEPTH = 4,   /* items */
    VALUE_HEAD = 1088, /* bytes of a value to prefetch; the CPU finds the rest by itself */
    CACHE_LINE = 64,
    SMALL_CACHE = 8 << 20,
    LONGEST_HEAD = sizeof(item) + sizeof(uint64_t) + KEY_MAX_LENGTH,
};

struct guess {
    const char *request;
    const char *key;
    unsigned size;     /* 0 if there is no valid key */
    bool is_plain_get; /* so the parser is certain to look it up, before it does anything else */
};

struct lookahead {
    bool is_on; /* for the whole event, so that guessing never starts inside a multi-get */
    struct guess batch[BATCH];
    size_t taken, count;
    const char *serving; /* the request that had the last response */

    /* Where the next guess comes from. */
    const char *position;
    struct {
        const char *request, *end, *next_request;
        bool is_plain_get;
    } list; /* of keys. `end` is NULL unless the position is inside it */

    item *const *bucket; /* of a key that came alone, or NULL */

    const struct guess *fetched; /* a gate has looked it up already, and found `item` */
    item *item;
};

/* After the input has changed, or a request has given up its responses. */
static void lookahead_forget(struct lookahead *at) {
    at->taken = at->count = 0;
    at->position = at->list.end = NULL;
    at->bucket = NULL;
    at->fetched = NULL;
    at->item = NULL;
}

/* While all items fit the CPU's cache there is no wait to hide. On x86-64 a guess still pays for
 * itself, by saving a gate. */
static bool is_worth_guessing(void) {
#ifdef __aarch64__
    size_t size = __atomic_load_n(&lookup_hint.slabs_size, __ATOMIC_RELAXED);
    return size == 0 || size > SMALL_CACHE;
#else
    return true;
#endif
}

static void lookahead_start(struct lookahead *at) {
    at->is_on = is_worth_guessing();
    at->serving = NULL;
    lookahead_forget(at);
}

static const char *find_or_end(const char *from, const char *end, char byte) {
    const char *found = memchr(from, byte, end - from);
    return found != NULL ? found : end;
}

static const char *skip_spaces(const char *from, const char *end) {
    while (from < end && *from == ' ')
        from++;
    return from;
}

static const char *advance_within(const char *from, size_t size, const char *end) {
    return size < (size_t)(end - from) ? from + size : end;
}

static void set_key(struct guess *guess, const char *key, size_t size) {
    guess->key = key;
    guess->size = size <= KEY_MAX_LENGTH ? size : 0;
}

/* The bytes that follow a command's line. Their number is the first word after the key of "ms", and
 * the third after that of "set" and its like. */
static size_t value_size(const char *verb, const char *key_end, const char *line_end) {
    int spaces = verb[0] != 'm' ? 3 : verb[1] == 's' ? 1 : -1;
    size_t size = 0;
    for (const char *at = key_end; at < line_end && spaces >= 0; at++) {
        if (*at == ' ')
            spaces--;
        else if (spaces == 0 && *at >= '0' && *at <= '9')
            size = size * 10 + (*at - '0');
    }
    return size > 0 ? size + 2 : 0;
}

static void guess_listed_key(struct lookahead *at, struct guess *guess) {
    const char *key_end = find_or_end(at->position, at->list.end, ' ');
    *guess = (struct guess){at->list.request, .is_plain_get = at->list.is_plain_get};
    set_key(guess, at->position, key_end - at->position);
    at->position = skip_spaces(key_end, at->list.end);
    if (at->position == at->list.end) {
        at->position = at->list.next_request;
        at->list.end = NULL;
    }
}

/* These two move past the next key. False if its request has not all arrived. */
static bool guess_text(struct lookahead *at, const char *end, struct guess *guess) {
    const char *line = at->position;
    if (at->list.end == NULL) {
        const char *newline = memchr(line, '\n', end - line);
        if (newline == NULL)
            return false;
        const char *line_end = newline - (newline > line && newline[-1] == '\r');
        const char *key = line;
        while (key < line_end && *key != ' ')
            key++;
        bool is_get = (key - line == 3 || (key - line == 4 && line[3] == 's')) && line[0] == 'g' &&
                      line[1] == 'e' && line[2] == 't';
        /* The parser splits only so much of a line, so a key after many spaces is not certain. */
        bool is_plain = is_get && key + 1 < line_end && key[1] != ' ';
        key = skip_spaces(key, line_end);
        if (line[0] != 'g') {
            const char *key_end = find_or_end(key, line_end, ' ');
            *guess = (struct guess){.request = line};
            set_key(guess, key, key_end - key);
            at->position = advance_within(newline, 1 + value_size(line, key_end, line_end), end);
            return true;
        }
        if (!is_get) /* "gat" has a lifetime first */
            key = skip_spaces(find_or_end(key, line_end, ' '), line_end);
        at->list = (typeof(at->list)){line, line_end, newline + 1, is_plain};
        at->position = key;
    }
    guess_listed_key(at, guess);
    return true;
}

static bool guess_binary(struct lookahead *at, const char *end, struct guess *guess) {
    protocol_binary_request_header header;
    const char *request = at->position;
    size_t room = end - request;
    if (room < sizeof(header))
        return false;
    memcpy(&header, request, sizeof(header));
    size_t offset = sizeof(header) + header.request.extlen;
    size_t size = ntohs(header.request.keylen);
    if (offset + size > room)
        return false;
    *guess = (struct guess){.request = request};
    set_key(guess, request + offset, size);
    at->position = advance_within(request, sizeof(header) + ntohl(header.request.bodylen), end);
    return true;
}

/* Of an item that the domain holds. The value is read when the reply is sent. */
static item *prefetch_value(item *it) {
    if (PREFETCHES && it != NULL && !(it->it_flags & (ITEM_CHUNKED | ITEM_HDR))) {
        const char *value = ITEM_data(it);
        const char *end = value + (it->nbytes < VALUE_HEAD ? it->nbytes : VALUE_HEAD);
        for (value -= (uintptr_t)value % CACHE_LINE; value < end; value += CACHE_LINE)
            __builtin_prefetch(value);
    }
    return it;
}

/* No lock is held, so by now this may be no item any more, and its pointers anything. It is read
 * only if it lies in memory that is never unmapped. */
static bool is_readable(const item *it) {
    uintptr_t offset = (uintptr_t)it - (uintptr_t)lookup_hint.slabs;
    size_t size = __atomic_load_n(&lookup_hint.slabs_size, __ATOMIC_ACQUIRE);
    return offset < size && size - offset >= LONGEST_HEAD && offset % _Alignof(item) == 0;
}

/* Returns the next item of the chain, or NULL if the search ends at this one. */
static const item *follow(const struct guess *guess, const item *it) {
    const item *next = __atomic_load_n(&it->h_next, __ATOMIC_RELAXED);
    if (next == NULL || (it->nkey == guess->size && !memcmp(ITEM_key(it), guess->key, guess->size)))
        return NULL;
    return next;
}

static item *const *bucket_of(const struct guess *guess) {
    return &lookup_hint.buckets[MurmurHash3_x86_32(guess->key, guess->size) & lookup_hint.mask];
}

static void prefetch_head(const item *it) {
    __builtin_prefetch(it);
    __builtin_prefetch((const char *)it + sizeof(item) + CACHE_LINE / 2);
}

/* A prefetch that misses the TLB holds up what follows it, so each kind has a tight loop of its
 * own, in which those misses overlap too. */
static __attribute__((noinline)) void prefetch_batch(const struct guess *batch, size_t count) {
    item *const *buckets[BATCH];
    const item *items[BATCH];
    const struct guess *guesses[BATCH];
    for (size_t i = 0; i < count; i++) {
        buckets[i] = bucket_of(&batch[i]);
        guesses[i] = &batch[i];
    }
    for (size_t i = 0; i < count; i++)
        items[i] = __atomic_load_n(buckets[i], __ATOMIC_RELAXED);
    for (int depth = 0; depth < CHAIN_DEPTH && count > 0; depth++) {
        for (size_t i = 0; i < count; i++)
            prefetch_head(items[i]);
        size_t left = 0;
        for (size_t i = 0; i < count; i++) {
            const item *next = is_readable(items[i]) ? follow(guesses[i], items[i]) : NULL;
            items[left] = next;
            guesses[left] = guesses[i];
            left += next != NULL;
        }
        count = left;
    }
}

static void guess_batch(struct lookahead *at, const conn *c) {
    const char *end = c->rcurr + c->rbytes;
    size_t count = 0;
    while (count < BATCH && at->position != NULL && at->position < end &&
           (c->protocol == binary_prot ? guess_binary(at, end, &at->batch[count])
                                       : guess_text(at, end, &at->batch[count])))
        count++;
    at->taken = 0;
    at->count = count;
    /* The domain holds only the default hash function. */
    if (!PREFETCHES || count == 0 || settings.hash_algorithm[0] != 'm')
        return;
    if (count > 1) {
        prefetch_batch(at->batch, count);
    } else { /* It has no others to wait beside, so it loads while it is parsed. */
        at->bucket = bucket_of(at->batch);
        __builtin_prefetch(at->bucket);
    }
}

/* Each request starts one response, and so does each further key of a multi-get. Returns the guess
 * for this one, if there is any. */
static const struct guess *look_ahead(struct lookahead *at, const conn *c) {
    bool is_new_request = c->rcurr != at->serving;
    at->serving = c->rcurr;
    at->fetched = NULL;
    if (is_new_request && (at->taken == at->count || at->batch[at->taken].request != c->rcurr)) {
        lookahead_forget(at);
        at->position = c->rcurr;
    }
    if (at->taken == at->count)
        guess_batch(at, c);
    bool is_on_course = at->taken < at->count && at->batch[at->taken].request == c->rcurr;
    return is_on_course ? &at->batch[at->taken++] : NULL;
}
