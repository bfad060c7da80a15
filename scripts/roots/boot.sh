#!/usr/bin/env bash
# Usage: boot.sh FOLDER
#
# Boots the systemd of the root at FOLDER in a container that has only a loopback network, until
# this script gets SIGTERM. Writes the process id of that systemd to FOLDER.pid, for nsenter.
set -euo pipefail

readonly root=$1

# From inside, the container's control group is the top of a plain cgroup2 tree, also on a machine
# that runs no systemd or that still mounts the first version.
if [[ ${2:-} == --inside ]]; then
    mount -t tmpfs tmpfs /run
    mount -t tmpfs tmpfs /sys/fs/cgroup # The kernel will not mount a tree straight over itself.
    mount -t cgroup2 cgroup2 /sys/fs/cgroup
    exec systemd-nspawn --quiet --boot --directory "$root" --private-network --register=no \
        --keep-unit --console=passive --link-journal=no --resolv-conf=off --timezone=off \
        --machine memcached-sdrob-test --system-call-filter='pkey_alloc pkey_free pkey_mprotect'
fi

group=$(findmnt -nt cgroup2 -o TARGET | sed -n 1p)/memcached-sdrob-$SRANDOM
mkdir "$group"
(
    echo 0 >"$group/cgroup.procs"
    exec unshare --cgroup --pid --fork --mount-proc "$0" "$root" --inside
) &
container=$!

finish() {
    echo 1 >"$group/cgroup.kill"
    wait 2>/dev/null
    until find "$group" -depth -type d -delete 2>/dev/null; do sleep 0.1; done
    rm -f "$root.pid"
}
trap finish EXIT
trap exit INT TERM HUP

until read -r init 2>/dev/null <"$group/payload/init.scope/cgroup.procs"; do
    kill -0 $container
    sleep 0.1
done
echo "$init" >"$root.pid"
wait $container
