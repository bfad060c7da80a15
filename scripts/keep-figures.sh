#!/usr/bin/env bash
# Usage: keep-figures.sh FILE COMMAND...
# Runs a campaign. If it passes, FILE gets its figures, which follow its last empty line, as a
# section for `make campaign-results`.
set -euo pipefail

file=$1
target=$(basename "$file" .md)
shift
mkdir -p "$(dirname "$file")"
rm -f "$file"
"$@" | tee "$file.log"
{
    # shellcheck disable=SC2016 # Markdown
    printf '\n## `make %s`\n\n' "$target"
    echo "On $(nproc) cores of: $(lscpu | sed -n 's/^Model name: *//p' | head -n 1)."
    printf '\n```\n'
    tac "$file.log" | sed -n '0,/^$/{/./p}' | tac
    echo '```'
} >"$file"
