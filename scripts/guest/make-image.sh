#!/bin/bash
# usage: make-image.sh SERIES FOLDER [ROOT]
# Leaves the guest's kernel and initramfs in FOLDER, unless they are there and up to date. The
# kernel comes from the distribution's archive; it is unpacked, never installed. With ROOT, the
# kernel and BusyBox are those that lie unpacked there, whatever their processor.
set -euo pipefail
export LC_ALL=C

series=$1
image=$2
root=${3:-}
init=$(dirname "$(realpath "$0")")/init.sh
modules=(virtio_pci virtio_console 9pnet_virtio 9p overlay)

fail() {
    echo "pku-guest: $*" >&2
    exit 1
}

newest() {
    apt-cache pkgnames linux-image- | { grep -E -x "$1" || true; } | sort -rV | sed -n 1,3p
}

# An archive lists some kernels that it no longer serves, so there are several candidates.
candidates() {
    local names
    names=$(newest "linux-image-${series/./\\.}\.[0-9]+(-[0-9]+|\+deb[0-9+]+|\+bpo)-amd64")
    if [[ -z $names ]]; then
        names=$(newest 'linux-image-[0-9.]+((-[0-9]+|\+deb[0-9+]+)-amd64|-[0-9]+-generic)')
    fi
    echo "$names"
}

download() {
    local name packages
    for name in $(candidates); do
        packages=("$name")
        # Ubuntu, and Debian from 6.13 on, ship parts of the kernel in packages of their own.
        mapfile -t -O 1 packages < <(apt-cache depends "$name" |
            sed -n -E 's/^ *Depends: (linux-(modules|binary)-[0-9].*)/\1/p')
        echo "pku-guest: fetching $name" >&2
        if apt-get -q -o APT::Sandbox::User="$(id -un)" download "${packages[@]}" >log 2>&1; then
            echo "${name#linux-image-}" >release
            return
        fi
        cat log >&2
        rm -f ./*.deb
    done
    fail "no kernel package could be fetched; run 'apt-get update' and try again"
}

# Copies a module after those that it needs. One without a file is built into the kernel.
add_module() {
    local name=$1 file dependency
    file=$(find unpacked/ -name "${name//[_-]/[_-]}.ko*" -print -quit)
    [[ -n $file && ! -e modules/$name.ko ]] || return 0
    case $file in
    *.xz) xz -dc "$file" ;;
    *.zst) zstd -dc "$file" ;;
    *) cat "$file" ;;
    esac >"modules/$name.ko"
    for dependency in $(tr '\0' '\n' <"modules/$name.ko" | sed -n 's/^depends=//p' | tr ,- ' _'); do
        add_module "$dependency"
    done
    echo "$name" >>modules/order
}

make_kernel() {
    local package name
    if [[ $root ]]; then
        ln -s "$root" unpacked
        basename "$root"/usr/lib/modules/* >release
    else
        download
        for package in ./*.deb; do
            dpkg-deb -x "$package" unpacked
        done
    fi
    mkdir modules
    touch modules/order
    for name in "${modules[@]}"; do
        add_module "$name"
    done
    rm -rf "$image/modules"
    mv modules release "$image"
    cp "$(find unpacked/ -type f -name 'vmlinuz*' -print -quit)" "$image/kernel"
}

make_initramfs() {
    local busybox
    busybox=$(command -v "${root:+$root/usr/bin/}busybox") || fail "BusyBox is missing; run 'make setup'"
    mkdir -p tree/bin
    cp "$busybox" tree/bin/busybox
    # Installing busybox-static would remove a dynamic BusyBox that the system may boot with.
    { ldd "$busybox" 2>/dev/null || true; } | { grep -o '/[^ ]*' || true; } |
        xargs -r cp --parents -L -t tree
    ln -s busybox tree/bin/sh
    install -m 755 "$init" tree/init
    cp -r "$image/modules" tree
    (cd tree && find . | cpio --quiet -o -H newc -R 0:0) >initramfs
    mv initramfs "$image/initramfs"
    cp "$init" "$image/init"
}

mkdir -p "$image"
image=$(realpath "$image")
exec 9>"$image/lock"
flock 9
if [[ ! -e $image/kernel ]] || ! cmp -s "$init" "$image/init"; then
    work=$(mktemp -d "$image/work.XXXXXX")
    trap 'rm -rf "$work"' EXIT
    cd "$work"
    [[ -e $image/kernel ]] || make_kernel
    make_initramfs
fi
release=$(<"$image/release")
if [[ -z $root && $release != "$series".* ]]; then
    echo "pku-guest: this distribution has no Linux $series; the guest runs $release instead" >&2
fi
