/* Each file of toolchain/libc.d, for an includer that defines READS, COMPUTES and WRAPPED. */
#include "../toolchain/libc.d/math.def"
#include "../toolchain/libc.d/string.def"
#include "../toolchain/libc.d/stdlib.def"
#include "../toolchain/libc.d/system.def"
