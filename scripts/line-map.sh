#!/usr/bin/env bash
# Usage: line-map.sh PRISTINE TREE
# Prints assembly for a section that is not loaded, from which sdrob-triage turns the line numbers
# of TREE into upstream's. It holds the version and a diff's headers, and none of the text.
set -euo pipefail

echo '.section .note.GNU-stack,"",%progbits'
echo '.section .sdrob_lines,"",%progbits'
sed -n 's/.*\[VERSION_NUMBER\], \[\(.*\)\].*/.asciz "upstream \1"/p' "$1/version.m4"
cd "$2"
{ diff --recursive --unified=0 "$1" . || [ $? = 1 ]; } |
    sed -n 's|^+++ \./\([^[:space:]]*\).*|.asciz "+++ \1 "|p; s/^\(@@ [^@]* @@\).*/.asciz "\1"/p'
