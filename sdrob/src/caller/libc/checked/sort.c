/* qsort and bsearch. A comparison function could overwrite any unchecked frame beneath which it
 * runs, so a domain cannot use libc's. */
#include "checked.h"

#include <stdlib.h>
#include <string.h>

#define SMALL_ARRAY 1024

struct order {
    int (*plain)(const void *, const void *);
    int (*with_argument)(const void *, const void *, void *);
    void *argument;
    size_t size;
};

static int compare(const struct order *order, const char *a, const char *b) {
    return order->plain ? order->plain(a, b) : order->with_argument(a, b, order->argument);
}

static void move(char *to, const char *from, size_t size) {
    if (size == sizeof(long))
        __builtin_memcpy(to, from, sizeof(long));
    else if (size == sizeof(int))
        __builtin_memcpy(to, from, sizeof(int));
    else
        memcpy(to, from, size);
}

/* Stable, as glibc's is, so that equal elements come out as they do in root. */
static void merge_sort(const struct order *order, char *base, size_t count, char *scratch) {
    if (count < 2)
        return;
    size_t size = order->size;
    char *middle = base + count / 2 * size, *end = base + count * size;
    merge_sort(order, base, count / 2, scratch);
    merge_sort(order, middle, count - count / 2, scratch);
    char *left = base, *right = middle, *merged = scratch;
    for (; left < middle && right < end; merged += size) {
        bool takes_left = compare(order, left, right) <= 0;
        move(merged, takes_left ? left : right, size);
        left += takes_left ? size : 0;
        right += takes_left ? 0 : size;
    }
    memmove(base + (merged - scratch), left, (size_t)(middle - left));
    memcpy(base, scratch, (size_t)(merged - scratch));
}

static void swap(char *a, char *b, size_t size) {
    for (size_t i = 0; i < size; i++) {
        char byte = a[i];
        a[i] = b[i];
        b[i] = byte;
    }
}

static void sift_down(const struct order *order, char *base, size_t parent, size_t count) {
    size_t size = order->size;
    while (parent < count / 2) {
        size_t child = 2 * parent + 1;
        if (child + 1 < count && compare(order, base + child * size, base + (child + 1) * size) < 0)
            child++;
        if (compare(order, base + parent * size, base + child * size) >= 0)
            return;
        swap(base + parent * size, base + child * size, size);
        parent = child;
    }
}

/* For a heap that is full. */
static void heap_sort(const struct order *order, char *base, size_t count) {
    for (size_t parent = count / 2; parent-- > 0;)
        sift_down(order, base, parent, count);
    while (count-- > 1) {
        swap(base, base + count * order->size, order->size);
        sift_down(order, base, 0, count);
    }
}

static void sort(const struct order *order, char *base, size_t count) {
    char small[SMALL_ARRAY];
    int saved_errno = errno;
    char *scratch = count * order->size <= sizeof small ? small : malloc(count * order->size);
    errno = saved_errno;
    if (scratch)
        merge_sort(order, base, count, scratch);
    else
        heap_sort(order, base, count);
    if (scratch != small)
        free(scratch);
}

EXPORT void sdrob_libc_qsort(void *base, size_t count, size_t size,
                             int (*function)(const void *, const void *)) {
    if (in_domain())
        sort(&(struct order){.plain = function, .size = size}, base, count);
    else
        qsort(base, count, size, function);
}

EXPORT void sdrob_libc_qsort_r(void *base, size_t count, size_t size,
                               int (*function)(const void *, const void *, void *),
                               void *argument) {
    if (in_domain())
        sort(&(struct order){NULL, function, argument, size}, base, count);
    else
        qsort_r(base, count, size, function, argument);
}

EXPORT const void *sdrob_libc_bsearch(const void *key, const char *base, size_t count, size_t size,
                                      int (*function)(const void *, const void *)) {
    while (count > 0) {
        const char *middle = base + count / 2 * size;
        int order = function(key, middle);
        if (order == 0)
            return middle;
        if (order > 0)
            base = middle + size;
        count = order > 0 ? count - count / 2 - 1 : count / 2;
    }
    return NULL;
}
