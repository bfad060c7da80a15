/* The files of toolchain/libc.d, for an includer that defines READS, COMPUTES and WRAPPED. */
#ifndef ONLY_WHAT_PKU_NEEDS
#include "../toolchain/libc.d/libgcc.def"
#include "../toolchain/libc.d/locks.def"
#include "../toolchain/libc.d/math.def"
#include "../toolchain/libc.d/string.def"
#include "../toolchain/libc.d/glibc-2.42.def"
#endif
#include "../toolchain/libc.d/cxx.def"
#include "../toolchain/libc.d/files.def"
#include "../toolchain/libc.d/stdio.def"
#include "../toolchain/libc.d/stdlib.def"
#include "../toolchain/libc.d/threads.def"
#include "../toolchain/libc.d/time.def"
#if __GLIBC_PREREQ(2, 36)
#include "../toolchain/libc.d/glibc-2.36.def"
#endif
#if __GLIBC_PREREQ(2, 38)
#include "../toolchain/libc.d/glibc-2.38.def"
#endif
