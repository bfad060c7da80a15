/* qsort and bsearch for domains. This file is built with the library's flags: it is not trusted. */
#include <stddef.h>

#define HIDDEN __attribute__((visibility("hidden")))

typedef int (*compare_fn)(const void *, const void *);

static void swap(char *a, char *b, size_t size) {
    for (size_t i = 0; i < size; i++) {
        char byte = a[i];
        a[i] = b[i];
        b[i] = byte;
    }
}

static void sift_down(char *base, size_t parent, size_t count, size_t size, compare_fn compare) {
    while (parent < count / 2) {
        size_t child = 2 * parent + 1;
        if (child + 1 < count && compare(base + child * size, base + (child + 1) * size) < 0)
            child++;
        if (compare(base + parent * size, base + child * size) >= 0)
            return;
        swap(base + parent * size, base + child * size, size);
        parent = child;
    }
}

/* Heapsort, which needs no memory and has no slow input. */
HIDDEN void sdrob_checked_qsort(char *base, size_t count, size_t size, compare_fn compare) {
    for (size_t parent = count / 2; parent-- > 0;)
        sift_down(base, parent, count, size, compare);
    while (count-- > 1) {
        swap(base, base + count * size, size);
        sift_down(base, 0, count, size, compare);
    }
}

HIDDEN const void *sdrob_checked_bsearch(const void *key, const char *base, size_t count,
                                         size_t size, compare_fn compare) {
    while (count > 0) {
        const char *middle = base + count / 2 * size;
        int order = compare(key, middle);
        if (order == 0)
            return middle;
        if (order > 0)
            base = middle + size;
        count = order > 0 ? count - count / 2 - 1 : count / 2;
    }
    return NULL;
}
