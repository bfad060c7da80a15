#!/bin/sh
# Usage: unsupported.sh PROCESSORS COMPILER [FLAG...]
# Prints one line if the project cannot be built with that compiler, and otherwise nothing.
# Plain sh, because a system without glibc often has no bash either.
set -u

processors=$1
shift
compiler=$1

refuse() {
    echo "$*"
    exit
}

macro() {
    printf '%s\n' "$macros" | sed -n "s/^#define $1 //p"
}

check_processor() {
    case " $processors " in
    *" $1 "*) ;;
    *) refuse "unsupported processor: $1. This builds for Linux on: $processors" ;;
    esac
}

check_glibc() {
    [ -n "$1" ] || refuse "unsupported C library: this needs glibc 2.32 or later; musl will not do"
    [ "$1" -ge 32 ] || refuse "unsupported C library: glibc 2.$1. This needs 2.32 or later"
}

if ! macros=$("$@" -dM -E -include limits.h -x c /dev/null 2>/dev/null); then
    # On Debian, make is about to install the compiler and the headers. Judge the machine instead.
    case $compiler in
    gcc | *-linux-gnu-gcc) ;;
    *) refuse "the compiler does not run: $*" ;;
    esac
    check_processor "$(uname -m)"
    check_glibc "$(getconf GNU_LIBC_VERSION 2>/dev/null | cut -d . -f 2)"
    command -v apt-get >/dev/null || refuse "the compiler does not run: $*"
    exit
fi

gcc_major=$(macro __GNUC__)
if [ -n "$(macro __clang__)" ] || [ -z "$gcc_major" ]; then
    refuse "unsupported compiler: $compiler is not GCC. Build with GCC 11 or later: make CC=gcc"
fi
[ "$gcc_major" -ge 11 ] || refuse "unsupported compiler: GCC $gcc_major. This needs 11 or later"

target=$("$@" -dumpmachine)
[ -n "$(macro __linux__)" ] || refuse "unsupported system: $target. This needs Linux"
check_processor "${target%%-*}"
[ -n "$(macro __LP64__)" ] || refuse "unsupported processor mode: this needs 64-bit pointers"
check_glibc "$(macro __GLIBC_MINOR__)"
