/* Functions that many tests run in domains. */
#include "harness.h"

#include <stdlib.h>

long return_argument(void *arg) {
    return (long)arg;
}

long write_byte(void *address) {
    *(volatile char *)address = 'w';
    return 0;
}

long read_byte(void *address) {
    return *(volatile char *)address;
}

long divide_by_zero(void *unused) {
    (void)unused;
    volatile long zero = 0;
    return divide(1000, zero);
}

long call_first_gate(void *arg) {
    return sdrob_gate((long)arg, 0, 0, 0, 0, 0);
}

long allocate(void *size) {
    return (long)malloc((size_t)size);
}

long spin(void *thousands) {
    for (volatile long turn = 0; turn < (long)thousands * 1000; turn++) {
    }
    return 0;
}

long raw_syscall(long number, long a, long b, long c, long d, long e, long f) {
    return make_syscall(number, a, b, c, d, e, f);
}
