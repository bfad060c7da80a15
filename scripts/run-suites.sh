#!/usr/bin/env bash
# Usage: run-suites.sh MAKE SKIPPED TARGET...
# Runs every suite, also after one has failed, and lists each one's outcome and time. Those in
# the list SKIPPED cannot run on this machine. `lint` takes the time that the others leave idle.
set -u

make=$1
skipped=" $2 "
shift 2
notes=$(mktemp -d)
trap 'rm -r "$notes"' EXIT

# run SUITE [WRAPPER...]
run() {
    local suite=$1 start=$SECONDS outcome=passed
    shift
    echo "=== $suite"
    "$@" "$make" "$suite" || outcome=FAILED
    printf '%-28s %-7s %4d s\n' "$suite" "$outcome" $((SECONDS - start)) >>"$notes/summary"
}

touch "$notes/lint" "$notes/summary"
if [[ " $* " == *" lint "* ]]; then
    # A background job would otherwise ignore Ctrl-C.
    run lint env --default-signal=INT nice -n 19 >"$notes/lint" 2>&1 &
fi
for suite in "$@"; do
    if [[ $skipped == *" $suite "* ]]; then
        printf '%-28s skipped (not on this machine)\n' "$suite" >>"$notes/summary"
    elif [[ $suite != lint ]]; then
        run "$suite"
    fi
done
wait
cat "$notes/lint"
echo "=== summary"
cat "$notes/summary"
(($(grep -cE '^\S+ +(passed|skipped)' "$notes/summary") == $#))
