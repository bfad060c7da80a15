/* The two functions of libgcc that write through a pointer. GCC calls them for a quotient and a
 * remainder together. */
#include "checked.h"

EXPORT __int128 sdrob_libc___divmodti4(__int128 a, __int128 b, __int128 *remainder) {
    volatile __int128 quotient = a / b;
    *remainder = a - quotient * b;
    return quotient;
}

EXPORT unsigned __int128 sdrob_libc___udivmodti4(unsigned __int128 a, unsigned __int128 b,
                                                 unsigned __int128 *remainder) {
    volatile unsigned __int128 quotient = a / b;
    if (remainder)
        *remainder = a - quotient * b;
    return quotient;
}
