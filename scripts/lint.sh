#!/usr/bin/env bash
# Usage: lint.sh [FILE...]    (through `make lint`, which supplies the tools and the flags)
#
# Runs every linter on the given files, or on all of ours, and fails at the end if any objected.
set -euo pipefail

: "${PYTHON:?run make lint}" "${BUILD:?run make lint}"
export RUFF_CACHE_DIR=$BUILD/lint/ruff MYPY_CACHE_DIR=$BUILD/lint/mypy

our_files() {
    if [[ -e .git ]]; then
        git ls-files
    else
        find . \( -path ./build -o -samefile "$BUILD" \) -prune -o -type f -printf '%P\n'
    fi
}

is_shell() {
    [[ $1 == *.sh ]] || head -c 80 "$1" | head -n 1 | grep -aqE '^#!.*[/ ](ba)?sh$'
}

# Prints a file's findings in one piece, without the count of those hidden in system headers.
tidy_one() {
    local flags=$LINT_FLAGS output
    [[ $1 != memcached/* ]] || flags+=" $SERVER_LINT_FLAGS"
    if [[ $1 =~ /(x86_64|aarch64)/ ]]; then
        local target=${BASH_REMATCH[1]}-linux-gnu
        flags="--target=$target -Isdrob/src/arch/${BASH_REMATCH[1]} $flags"
        # Clang finds another processor's headers by itself only beside a cross compiler.
        [[ $target == "$(uname -m)"-* ]] || flags+=" -isystem /usr/$target/include"
    fi
    # shellcheck disable=SC2086 # a list of flags
    output=$(clang-tidy-19 --quiet "$1" -- $flags 2>&1) && return
    grep -v ' generated\.$' <<<"$output"
    return 1
}
export -f tidy_one

tidy() {
    # shellcheck disable=SC2016 # the inner shell expands it
    printf '%s\0' "$@" | xargs -0 -n 1 -P "$(nproc)" bash -c 'tidy_one "$1"' tidy
}

# check NAME FILE_ARRAY COMMAND...
check() {
    local name=$1
    local -n checked=$2
    shift 2
    ((${#checked[@]})) || return 0
    echo "  LINT    $name (${#checked[@]} files)"
    "$@" "${checked[@]}" || failed+=("$name")
}

files=("$@")
if ((${#files[@]} == 0)); then
    listing=$(our_files)
    mapfile -t files <<<"$listing"
fi

c_files=() c_units=() python_files=() python_source=() shell_files=() failed=()
for file in "${files[@]}"; do
    if [[ ! -f $file ]]; then
        (($# == 0)) || failed+=("$file (no such file)")
        continue
    fi
    case $file in
    *.h | *.java) c_files+=("$file") ;;
    *.c | *.cc | *.cpp) c_files+=("$file") c_units+=("$file") ;;
    */tests/*.py | tests/*.py | */test_*.py | */conftest.py) python_files+=("$file") ;;
    *.py) python_files+=("$file") python_source+=("$file") ;;
    *) if is_shell "$file"; then shell_files+=("$file"); fi ;;
    esac
done

check clang-format c_files clang-format-19 --dry-run --Werror
check "ruff check" python_files "$PYTHON" -m ruff check --quiet
check "ruff format" python_files "$PYTHON" -m ruff format --quiet --diff
check mypy python_source "$PYTHON" -m mypy --no-error-summary
check shellcheck shell_files shellcheck --external-sources --source-path=SCRIPTDIR
check clang-tidy c_units tidy

if ((${#failed[@]})); then
    printf 'lint: failed: %s\n' "${failed[@]}" >&2
    exit 1
fi
