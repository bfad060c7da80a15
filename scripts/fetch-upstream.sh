#!/usr/bin/env bash
# Usage: fetch-upstream.sh [--new VERSION PIN] DEST
#
# Leaves the pristine Memcached tree of memcached/upstream.pin at DEST, verified, with upstream's
# file times (without them its Makefile reruns automake). DEST appears whole or not at all.
# With MEMCACHED_TARBALL set, uses that file and downloads nothing.
#
# With --new, takes that release, for which there is no checksum yet, and writes a pin for it to PIN.
set -euo pipefail
export LC_ALL=C

pin_file=$(dirname "${BASH_SOURCE[0]}")/../memcached/upstream.pin
new_pin=

die() {
    echo "fetch-upstream: $*" >&2
    exit 1
}

pin() {
    sed -n "s/^$1 *= *//p" "$pin_file" | grep . || die "$pin_file does not set $1"
}

set_pin() {
    sed -i "s|^$1 *=.*|$1 = $2|" "$pin_file"
}

# From here on the pin is a copy, which gets the checksums as they are found.
begin_new_pin() {
    local old key
    old=$(pin version)
    cp "$pin_file" "$scratch/pin"
    pin_file=$scratch/pin
    for key in version debian_path url; do
        set_pin "$key" "$(pin "$key" | sed "s/${old//./\\.}/$1/")"
    done
    set_pin debian_sha256 none
}

# The Debian archives that apt is configured with. Labels are known only after "apt-get update".
debian_mirrors() {
    command -v apt-get >/dev/null || return 0
    # shellcheck disable=SC2016 # apt expands these
    {
        apt-get indextargets --format '$(REPO_URI)' 'Label: Debian'
        apt-get indextargets --no-release-info --format '$(REPO_URI)' | grep '/debian/$'
    } 2>/dev/null | awk '/^(https?|file):/ && !seen[$0]++' || true
}

download() {
    echo "fetch-upstream: downloading ${1##*/}"
    curl --fail --silent --show-error --location --connect-timeout 20 --retry 2 \
        --speed-limit 1 --speed-time 60 --output "$2" "$1" || {
        echo "fetch-upstream: could not download $1" >&2
        return 1
    }
}

# expect_checksum WHAT KEY FOUND
expect_checksum() {
    local expected
    [[ -z $new_pin ]] || set_pin "$2" "$3"
    expected=$(pin "$2")
    [[ $expected == "$3" ]] || die "wrong checksum for $1"$'\n'"  expected $expected"$'\n'"  found    $3"
}

download_from_debian() {
    local tarball=$1 mirror path paths
    paths=("$(pin debian_path)")
    if [[ $new_pin ]]; then
        paths=("${paths[0]%.*}".{xz,gz})
    elif [[ $(pin debian_sha256) == none ]]; then
        return 1
    fi
    for mirror in $(debian_mirrors); do
        for path in "${paths[@]}"; do
            download "$mirror$path" "$tarball" || continue
            [[ -z $new_pin ]] || set_pin debian_path "$path"
            expect_checksum "$mirror$path" debian_sha256 "$(sha256sum <"$tarball" | cut -d ' ' -f 1)"
            return
        done
    done
    return 1
}

download_tarball() {
    local tarball=$1 url
    url=$(pin url)
    download_from_debian "$tarball" ||
        download "$url" "$tarball" ||
        die "no source could be reached. Get ${url##*/} and pass it as MEMCACHED_TARBALL=FILE"
}

tree_checksum() {
    (cd "$1" && find . -type f -print0 | sort -z | xargs -0r sha256sum) | sha256sum | cut -d ' ' -f 1
}

unpack_verified() {
    local tarball=$1 name=$2 tree=$3 dropped
    dropped=$(pin drop)
    mkdir "$tree"
    tar --extract --force-local --file "$tarball" --directory "$tree" --strip-components 1 \
        --no-same-owner --no-same-permissions || die "cannot unpack $name"
    # Links and devices are outside the checksum, and a link could redirect the removal below.
    [[ -z $(find "$tree" ! -type f ! -type d) ]] || die "$name holds links or special files"
    # shellcheck disable=SC2086 # a list of patterns
    (cd "$tree" && rm -rf -- $dropped)
    expect_checksum "the files in $name" tree_sha256 "$(tree_checksum "$tree")"
}

if (($# == 4)) && [[ $1 == --new ]]; then
    new_version=$2 new_pin=$3
    shift 3
fi
if (($# != 1)) || [[ -z $1 ]]; then
    die "usage: fetch-upstream.sh DEST, or fetch-upstream.sh --new VERSION PIN DEST"
fi
dest=${1%/}
if [[ -e $dest && ! -f $dest/memcached.c && $(ls -A "$dest") ]]; then
    die "$dest exists and is not a Memcached tree; not replacing it"
fi

mkdir -p "$(dirname "$dest")"
scratch=$(mktemp -d "$dest.XXXXXX")
trap 'rm -rf "$scratch"' EXIT
[[ -z $new_pin ]] || begin_new_pin "$new_version"

if [[ ${MEMCACHED_TARBALL:-} ]]; then
    [[ -f $MEMCACHED_TARBALL ]] || die "MEMCACHED_TARBALL: no such file: $MEMCACHED_TARBALL"
    unpack_verified "$MEMCACHED_TARBALL" "$MEMCACHED_TARBALL" "$scratch/tree"
else
    download_tarball "$scratch/tarball"
    unpack_verified "$scratch/tarball" "the download" "$scratch/tree"
fi

if [[ $new_pin ]] && ! grep -sqF "[$new_version]" "$scratch/tree/version.m4"; then
    die "that tarball is not Memcached $new_version, according to its version.m4"
fi

[[ ! -e $dest ]] || mv "$dest" "$scratch/replaced"
mv -T "$scratch/tree" "$dest"
[[ -z $new_pin ]] || mv "$pin_file" "$new_pin"
