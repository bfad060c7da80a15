#!/usr/bin/env bash
# Usage: bootstrap.sh SUITE FOLDER
#
# Replaces FOLDER with a bare Debian system: what debootstrap's smallest variant installs, and this
# machine's own certificate authorities. A copy is kept under $BUILD/roots for a week. Needs root.
set -euo pipefail
export PATH=$PATH:/usr/sbin:/sbin

scripts=$(dirname "$(realpath "${BASH_SOURCE[0]}")")/..
readonly scripts suite=$1 root=$2 copy=$BUILD/roots/$1.tar

debian_mirror() {
    # shellcheck disable=SC2016 # apt expands it
    apt-get indextargets --no-release-info --format '$(REPO_URI)' |
        sed -En '\#^https?:.*/debian/$#p' | sed -n 1p
}

make_copy() {
    local mirror
    "$scripts/setup.sh" engine-base
    mirror=$(debian_mirror)
    echo "bootstrap: making a bare Debian $suite (log: $copy.log)"
    rm -rf --one-file-system "$copy.root"
    # With no mirror named, debootstrap uses Debian's own.
    unshare --mount debootstrap --variant=minbase "$suite" "$copy.root" ${mirror:+"$mirror"} \
        &>"$copy.log" </dev/null || {
        tail "$copy.log"
        exit 1
    }
    tar -C "$copy.root" --exclude='./var/cache/apt/archives/*.deb' -cf "$copy.new" .
    mv "$copy.new" "$copy"
    rm -rf --one-file-system "$copy.root"
} >&2

if ((EUID != 0)); then
    echo "bootstrap: making a Debian root needs root" >&2
    exit 69
fi
mkdir -p "$BUILD/roots"
exec 9>"$copy.lock"
flock 9
[[ $(find "$copy" -mtime -7 2>/dev/null) ]] || make_copy

rm -rf --one-file-system "$root"
mkdir -p "$root/usr/local/share"
tar -C "$root" -xf "$copy"
cp -L /etc/resolv.conf /etc/hosts "$root/etc"
if [[ -d /usr/local/share/ca-certificates ]]; then
    cp -rL /usr/local/share/ca-certificates "$root/usr/local/share"
fi
# The root is thrown away, so dpkg need not wait for the disk.
echo force-unsafe-io >"$root/etc/dpkg/dpkg.cfg.d/throwaway"
