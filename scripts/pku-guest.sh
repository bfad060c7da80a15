#!/bin/bash
# Runs a command where protection keys exist: natively if the CPU has them, else in a QEMU guest.
set -euo pipefail

usage() {
    cat <<'END'
usage: pku-guest.sh [--kernel 6.1|6.12] [--always] [--timeout SECONDS] COMMAND [ARGUMENT...]

  --kernel   the guest's Linux series (default 6.1)
  --always   use the guest even if this CPU has protection keys (also: PKU_GUEST_ALWAYS=1)
  --timeout  stop the command after this long (default $PKU_GUEST_TIMEOUT, or 1800)

The guest sees this machine's files at the same paths, and runs the command as root in the same
folder and environment, with PKU_GUEST=1, no input and only a loopback network. What it writes
under $BUILD is kept; other writes vanish with it. PKU_GUEST_CACHE is where kernels are kept
(default $BUILD/guest) and PKU_GUEST_MEMORY the guest's memory in MiB (default 2048).

The exit status is the command's, 124 after the time limit, or 125 if the guest failed.
END
}

fail() {
    echo "pku-guest: $*" >&2
    exit 125
}

scripts=$(dirname "$(realpath "$0")")
series=6.1
always=false
[[ ${PKU_GUEST_ALWAYS:-} != 1 ]] || always=true
limit=${PKU_GUEST_TIMEOUT:-1800}
while [[ ${1:-} == -* ]]; do
    case $1 in
    --kernel) series=${2:-} && shift ;;
    --timeout) limit=${2:-} && shift ;;
    --always) always=true ;;
    -h | --help) usage && exit 0 ;;
    --) shift && break ;;
    *) fail "unknown option $1; see --help" ;;
    esac
    shift || true
done
[[ $series =~ ^6\.(1|12)$ ]] || fail "--kernel takes 6.1 or 6.12, not '$series'"
[[ $limit =~ ^[1-9][0-9]*$ ]] || fail "the time limit is a number of seconds, not '$limit'"
(($# > 0)) || fail "no command given; see --help"

if ! $always && grep -qw ospke /proc/cpuinfo; then
    exec timeout --kill-after=10 "$limit" "$@" </dev/null
fi

[[ $(uname -m) == x86_64 ]] || fail "the guest runs this machine's programs, so it needs x86-64"
command -v qemu-system-x86_64 >/dev/null || fail "QEMU is missing; run 'make setup'"
mkdir -p "${BUILD:=$scripts/../build}/guest"
BUILD=$(realpath "$BUILD")
export BUILD
image=$(realpath -m "${PKU_GUEST_CACHE:-$BUILD/guest}")/$series
"$scripts/guest/make-image.sh" "$series" "$image" || exit 125

machine=(qemu-system-x86_64 -cpu max -m "${PKU_GUEST_MEMORY:-2048}")
export PKU_GUEST=1
# shellcheck source=guest/run.sh
source "$scripts/guest/run.sh"
run_in_guest "$image" ttyS0 / "$limit" "$@"
