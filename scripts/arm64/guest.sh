#!/bin/bash
# Usage: guest.sh ROOT COMMAND [ARGUMENT...]
#
# Runs a command in an emulated ARM64 machine that boots the kernel in ROOT, which make-root.sh
# made. The guest sees this checkout and $BUILD at their own paths, and keeps only what it writes
# under $BUILD. The exit status is the command's, 124 after $ARM64_GUEST_TIMEOUT seconds (default
# 7200), or 125 if the guest failed.
set -euo pipefail

fail() {
    echo "guest: $*" >&2
    exit 125
}

(($# > 1)) || fail "usage: guest.sh ROOT COMMAND [ARGUMENT...]"
scripts=$(dirname "$(realpath "$0")")/..
root=$(realpath "$1")
shift
mkdir -p "${BUILD:=$scripts/../build}/guest"
BUILD=$(realpath "$BUILD")
export BUILD PATH=/usr/sbin:/usr/bin ARM64_GUEST=1
export PYTHONPATH=${PYTHONPATH:-}${PYTHON_LIBRARIES:+:$PYTHON_LIBRARIES}
"$scripts/guest/make-image.sh" arm64 "$root.image" "$root" || exit 125

# The standard algorithm of pointer authentication is very slow to emulate, and so is SVE.
machine=(qemu-system-aarch64 -machine virt -cpu "max,pauth-impdef=on,sve=off" -m 3072)
shared_folders=("$(realpath "$scripts/..")" "${PYTHON_LIBRARIES:-}")
# shellcheck source=../guest/run.sh
source "$scripts/guest/run.sh"
run_in_guest "$root.image" ttyAMA0 "$root" "${ARM64_GUEST_TIMEOUT:-7200}" "$@"
