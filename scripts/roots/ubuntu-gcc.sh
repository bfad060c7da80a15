#!/bin/sh
# Debian's compiler of the same name, with the defaults that Ubuntu 24.04 builds into its own.
# They come first, so the caller's flags win.

fortify=
for flag; do
    case $flag in
    -O0) fortify= ;;
    -O*) fortify=-D_FORTIFY_SOURCE=3 ;;
    esac
done
case $* in
*_FORTIFY_SOURCE*) fortify= ;;
esac

# shellcheck disable=SC2086 # one flag or none
exec "/usr/bin/${0##*/}" $fortify -fcf-protection -fstack-clash-protection \
    -fstack-protector-strong -Wformat -Wformat-security "$@"
