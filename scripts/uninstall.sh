#!/usr/bin/env bash
# Usage: uninstall.sh STAGED DESTDIR
#
# Removes from under DESTDIR each file that is under STAGED, and then our own folders if empty.
set -euo pipefail

readonly staged=$1 root=$2

# Stock Memcached installs two files under the same names, and may have been put back since.
server=$root/$(find "$staged" -type f -name memcached -printf %P)
if [[ -e $server ]] && ! grep -q sdrob_backend "$server"; then
    echo "uninstall: leaving $server and its manual page, which are not ours"
    find "$staged" -type f \( -name memcached -o -name memcached.1 \) -delete
fi

while IFS= read -rd '' path; do
    if [[ -L $staged/$path || ! -d $staged/$path ]]; then
        rm -fv -- "$root/$path"
    elif [[ $path =~ (^|/)(memcached-)?sdrob(/|$) && -d $root/$path ]]; then
        rmdir --ignore-fail-on-non-empty -- "$root/$path"
    fi
done < <(find "$staged" -mindepth 1 -depth -printf '%P\0')
