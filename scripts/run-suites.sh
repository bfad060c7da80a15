#!/usr/bin/env bash
# Usage: run-suites.sh MAKE SKIPPED TARGET...
# Runs every suite, also after one has failed, and lists each one's outcome and time. Those in
# the list SKIPPED cannot run on this machine.
set -u

make=$1
skipped=" $2 "
shift 2
summary=()
status=0
for suite in "$@"; do
    if [[ $skipped == *" $suite "* ]]; then
        summary+=("$(printf '%-28s skipped (not on this machine)' "$suite")")
        continue
    fi
    echo "=== $suite"
    start=$SECONDS
    outcome=passed
    "$make" "$suite" || { outcome=FAILED; status=1; }
    summary+=("$(printf '%-28s %-7s %4d s' "$suite" "$outcome" $((SECONDS - start)))")
done
echo "=== summary"
printf '%s\n' "${summary[@]}"
exit "$status"
