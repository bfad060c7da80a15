#include "../cases.h"

#include <arpa/inet.h>
#include <malloc.h>
#include <stdlib.h>
#include <sys/random.h>
#include <unistd.h>
#include <wchar.h>

int __xpg_strerror_r(int, char *, size_t);

SAME(seeded_generators) {
    static const unsigned seeds[] = {0, 1, 42, 0x80000000, 0xfffffffe};
    for (size_t i = 0; i < sizeof seeds / sizeof *seeds; i++) {
        unsigned seed = seeds[i];
        srand(seed);
        srand48(seed);
        for (int turn = 0; turn < 40; turn++) {
            SAY("%d %d %a", rand(), rand_r(&seed), drand48());
            SAY("%ld %ld", random(), lrand48());
            SAY("%ld", mrand48());
        }
    }
}

SAME(random_bytes) {
    unsigned char a[1000] = {0}, b[1000] = {0};
    SAY_RESULT(getrandom(a, sizeof a, 0));
    SAY_RESULT(getentropy(b, 256));
    SAY_RESULT(getentropy(b, 257));
    SAY("%d %d", memcmp(a, b, 16) != 0, memcmp(a + 984, b + 984, 16) != 0);
#if __GLIBC_PREREQ(2, 36)
    arc4random_buf(b + 984, 16);
    SAY("%d %d", memcmp(b + 968, b + 984, 16) != 0, arc4random_uniform(10) < 10);
#endif
}

static int by_tens(const void *a, const void *b) {
    return *(const int *)a / 10 - *(const int *)b / 10;
}

static int by_byte(const void *a, const void *b, void *index) {
    return ((const char *)a)[*(int *)index] - ((const char *)b)[*(int *)index];
}

SAME(sorting_keeps_equal_elements_in_order) {
    int numbers[1000], index = 1;
    char words[][3] = {"ab", "ba", "cb", "da", "ec"};
    for (int i = 0; i < 1000; i++)
        numbers[i] = i * 7919 % 1000;
    qsort(numbers, 1000, sizeof *numbers, by_tens);
    for (int i = 0; i < 1000; i++)
        SAY("%d", numbers[i]);
    qsort_r(words, 5, sizeof *words, by_byte, &index);
    SAY("%s %s %s %s %s", words[0], words[1], words[2], words[3], words[4]);
}

SAME(usable_size) {
    for (size_t size = 1; size < 1000000; size *= 7) {
        char *block = malloc(size);
        size_t usable = malloc_usable_size(block);
        memset(OPAQUE(block), 1, usable);
        SAY("%d", usable >= size && usable <= size + 65536);
        free(block);
    }
    SAY("%zu", malloc_usable_size(NULL));
}

SAME(error_texts) {
    char text[32];
    SAY("%s", strerror(OPAQUE(9999)));
    SAY("%s", strerror_r(OPAQUE(9999), text, sizeof text));
    SAY("%d", __xpg_strerror_r(EDOM, text, 8));
    SAY("%s %s", text, strerror(ENOENT));
}

SAME(tokens) {
    char text[] = ",a,,b c";
    wchar_t wide[] = L",a,,b c", *rest;
    for (char *word = strtok(text, ", "); word; word = strtok(NULL, ", "))
        SAY("%s", word);
    for (wchar_t *word = wcstok(wide, L", ", &rest); word; word = wcstok(NULL, L", ", &rest))
        SAY("%td %zu", word - wide, wcslen(word));
}

SAME(wide_strings) {
    wchar_t text[16], *end, *copy = wcsdup(OPAQUE(&L"12"[0]));
    wmemset(text, L'x', OPAQUE(16));
    wcsncat(wcscat(wcscpy(text, copy), copy), L"567", OPAQUE(1));
    wmemmove(text + 1, text, OPAQUE(6));
    wcsncpy(text + 8, copy, OPAQUE(4));
    for (int i = 0; i < 16; i++)
        SAY("%x", (unsigned)text[i]);
    SAY("%ld %a", wcstol(text, NULL, 10), wcstod(text, &end));
    SAY("%td %td", end - text, wcsstr(text, L"25") - text);
    SAY_RESULT(wcstoul(L"99999999999999999999", NULL, 0));
    free(copy);
}

SAME(addresses) {
    struct in6_addr address;
    char text[INET6_ADDRSTRLEN];
    SAY_RESULT(inet_pton(AF_INET6, "2001:db8:0:0::1", &address));
    SAY("%s", inet_ntop(AF_INET6, &address, text, sizeof text));
}

#if __GLIBC_PREREQ(2, 38)
SAME(bounded_copies) {
    char text[6];
    SAY("%zu", strlcpy(text, "abc", OPAQUE(sizeof text)));
    SAY("%zu", strlcat(text, "defg", OPAQUE(sizeof text)));
    SAY("%s", text);
}
#endif

STRAYS(getrandom, getrandom(victim, 16, 0));
STRAYS(rand_r, rand_r(victim));
STRAYS(wcscpy, wcscpy(victim, OPAQUE(&L"abc"[0])));
STRAYS(wcstol, wcstol(L"1", victim, 10));
STRAYS(inet_pton, inet_pton(AF_INET, "127.0.0.1", victim));
STRAYS(strerror_r, strerror_r(9999, victim, 32));
