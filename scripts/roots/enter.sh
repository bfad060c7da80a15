#!/usr/bin/env bash
# Usage: enter.sh FOLDER COMMAND...
#
# Runs COMMAND with FOLDER as the root, in /src if that exists. Its mounts and its processes end
# with it. It shares this machine's network, so that it can install packages.
set -euo pipefail
export PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin

if (($$ != 1)); then
    exec unshare --mount --pid --fork --kill-child "$0" "$@"
fi

mount --bind "$1" "$1"
cd "$1"
shift
mount -t proc proc proc
mount --rbind /dev dev
mount --rbind /sys sys
mount -t tmpfs tmpfs dev/shm
# Not chroot, inside which the kernel refuses user namespaces.
pivot_root . mnt
umount --lazy /mnt
cd /src 2>/dev/null || cd /

unset BUILD MAKEFLAGS MAKELEVEL MFLAGS PYTHONPATH TMPDIR "${!LC_@}"
# The shell stays as process 1, to reap orphans.
LANG=C.UTF-8 "$@" || exit
