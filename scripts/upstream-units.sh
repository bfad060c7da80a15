#!/usr/bin/env bash
# Usage: upstream-units.sh TREE
# Prints, for make, the C files that upstream's own makefiles name.
set -euo pipefail

tree=${1:?usage: upstream-units.sh TREE}

# Automake's conditionals that hold with the FEATURES of mk/upstream.mk.
readonly conditionals='BUILD_LINUX_PRIVS ENABLE_SASL ENABLE_PROXY ENABLE_EXTSTORE ENABLE_TLS'

# units NAME MAKEFILE VARIABLES SUFFIX. Make itself reads the file, once each `if` is in its syntax.
units() {
    local words word
    words=$({
        sed -E -e "s/^if +!(\w+)/ifeq (\$(filter \1,$conditionals),)/" \
            -e "s/^if +(\w+)/ifneq (\$(filter \1,$conditionals),)/" \
            -e 's/^(else|endif) .*/\1/' "$tree/$2"
        echo "list-units: ; @echo \$(basename \$(filter %$4,$3))"
    } | MAKEFLAGS='' make --silent --file - list-units)
    if [[ -z $words ]]; then
        echo "upstream-units: $tree/$2 has no file in $3" >&2
        exit 1
    fi
    printf '\n%s :=' "$1"
    for word in $words; do
        printf ' \\\n\t%s' "$word"
    done
    echo
}

echo "# From upstream's Makefile.am and Lua's Makefile. \`make rebase\` writes it; the build checks it."
# shellcheck disable=SC2016 # make expands these
{
    units UPSTREAM_UNITS Makefile.am '$(memcached_SOURCES)' .c
    units TESTAPP_UNITS Makefile.am '$(testapp_SOURCES)' .c
    units LUA_UNITS vendor/lua/src/Makefile '$(BASE_O)' .o
}
