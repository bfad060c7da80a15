#!/usr/bin/env bash
# Usage: run.sh [--both-kernels] PROGRAM...
# Runs the runtime's test programs on soft, and on pku where there are protection keys: in one boot
# of the guest, or with --both-kernels in one boot of each of its kernels. Programs for another
# SDROB_ARCH than x86_64 have no pku, and RUN_TARGET is put before each.
set -u

if [ "$1" = --here ]; then
    shift
    # Each program's lines are printed together; one that fails without saying so still counts.
    # shellcheck disable=SC2016 # expanded by the inner shell
    printf '%s\n' "$@" | xargs -P 2 -n 1 sh -c '
        lines=$($RUN_TARGET "$0" 2>&1) || case $lines in *FAIL*) ;; *) lines="$lines
FAIL $SDROB_BACKEND $0" ;; esac
        [ -z "$lines" ] || printf "%s\n" "$lines"'
    exit
fi

guests=("")
if [ "$1" = --both-kernels ]; then
    guests=("--always --kernel 6.1" "--always --kernel 6.12")
    shift
fi

[ "${SDROB_ARCH:-$(uname -m)}" = x86_64 ] || guests=()

unset "${!SDROB_@}"
log=$(dirname "$1")/results.log
{
    SDROB_BACKEND=soft "$0" --here "$@" || echo "FAIL soft: the runner stopped"
    for guest in "${guests[@]}"; do
        read -ra options <<<"$guest"
        SDROB_BACKEND=pku "$(dirname "$0")/../../scripts/pku-guest.sh" "${options[@]}" \
            "$0" --here "$@" || echo "FAIL pku: the runner stopped $guest"
    done
} 2>&1 | tee "$log" | grep -v '^ok '

echo "Every result is in $log"
failed=$(grep -c '^FAIL ' "$log")
echo "$(grep -c '^ok ' "$log") passed, $failed failed, $(grep -c '^skip ' "$log") skipped"
[ "$failed" = 0 ] && grep -q '^ok   soft' "$log" &&
    { [ ${#guests[@]} = 0 ] || grep -q '^ok   pku' "$log"; }
