#!/bin/bash
# Usage: native.sh ROOT COMMAND...
#
# Runs a command in a fresh copy of the checkout at /src of ROOT, which make-root.sh made, so that
# every program is ARM64's own. Needs Linux 6.7 or later, where a user namespace has a binfmt_misc of
# its own: nothing is registered on the machine.
set -euo pipefail

if (($$ != 1)); then
    exec unshare --map-root-user --mount --pid --fork --kill-child "$0" "$@"
fi

root=$(realpath "$1")
shift
checkout=$(realpath "$(dirname "$0")/../..")
rm -rf "$root/src"
mkdir -p "$root"/{src,proc,dev,tmp}
tar -C "$checkout" --anchored --exclude=./.git --exclude=./build \
    --exclude="./${BUILD#"$checkout"/}" -cf - . | tar -C "$root/src" -xf -
# Nothing has set up the root's certificates, so it gets upstream from this machine.
tar -C "$BUILD" -cf "$root/tmp/memcached.tar" upstream

mount -t proc proc "$root/proc"
mount --rbind /dev "$root/dev"
mount -t binfmt_misc binfmt_misc "$root/proc/sys/fs/binfmt_misc"
cat /usr/lib/binfmt.d/qemu-aarch64.conf >"$root/proc/sys/fs/binfmt_misc/register"

# The shell stays as process 1, to reap orphans.
/usr/bin/env -i PATH=/usr/sbin:/usr/bin QEMU_CPU=max,pauth-impdef=on MEMCACHED_TARBALL=/tmp/memcached.tar \
    chroot "$root" env -C /src "$@" || exit
