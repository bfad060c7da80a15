#!/usr/bin/env bash
# Usage: conda-tool.sh PREFIX PACKAGE...
# Installs programs that Debian lacks from conda-forge, under PREFIX.
set -euo pipefail

if ! command -v micromamba >/dev/null; then
    echo "conda-tool: install micromamba, which fetches ${*:2}" >&2
    exit 69
fi
exec micromamba create --yes --quiet --override-channels --channel conda-forge --prefix "$@" >&2
