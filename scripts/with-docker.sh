#!/usr/bin/env bash
# Usage: with-docker.sh COMMAND...
#
# Runs COMMAND beside a Docker engine that holds current images, and passes on its exit status.
# Uses the running engine if there is one. Otherwise starts a private one, which needs root, has no
# outside network, and keeps its images under $BUILD/docker. Exits 69 if neither can be had.
#
# DOCKER_TARGETS  the Dockerfile's targets to build; default "server lab"
# BASE_IMAGE      the base image on a running engine
set -euo pipefail

scripts=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
BUILD=$(realpath -m "${BUILD:-$scripts/../build}")
export BUILD DOCKER_TARGETS=${DOCKER_TARGETS-server lab}
readonly state=$BUILD/docker

unavailable() {
    echo "with-docker: no Docker engine is running, and $1" >&2
    exit 69
}

# Debian 12 packages only Compose 1, which cannot read compose.yaml; conda-forge has a current one.
provide_compose() {
    if docker compose version &>/dev/null || ! command -v micromamba >/dev/null; then
        return
    fi
    if [[ ! -x $state/compose/bin/docker-compose ]]; then
        "$scripts/conda-tool.sh" "$state/compose" docker-compose
    fi
    export DOCKER_CONFIG=$state/client
    mkdir -p "$DOCKER_CONFIG/cli-plugins"
    ln -sf "$state/compose/bin/docker-compose" "$DOCKER_CONFIG/cli-plugins/"
}

if (($# == 0)); then
    echo "usage: with-docker.sh COMMAND..." >&2
    exit 2
fi
mkdir -p "$state"

if docker info &>/dev/null; then
    provide_compose
    "$scripts/docker/build-images.sh"
    exec "$@"
fi

((EUID == 0)) || unavailable "starting one needs root"
unshare --net --mount --pid --fork true 2>/dev/null ||
    unavailable "this system does not allow the namespaces to start one in"
command -v apt-get >/dev/null || unavailable "starting one needs Debian or Ubuntu"
export PATH=$PATH:/usr/sbin:/sbin
# Docker's own packages conflict with Debian's, so an engine that is installed is used as it is.
command -v dockerd >/dev/null || "$scripts/setup.sh" engine >&2
"$scripts/setup.sh" engine-base >&2

# One engine at a time may use the data root.
exec 9>"$state/lock"
flock 9
provide_compose
"$scripts/docker/make-base.sh" "$state/base.tar" >&2
# When the first process of a PID namespace ends, the kernel ends the rest: nothing can be left over.
setpriv --pdeathsig KILL unshare --net --mount --pid --fork --mount-proc --kill-child=SIGTERM \
    "$scripts/docker/private-engine.sh" "$@" <&0 &
namespaces=$!
exec 9>&-
# unshare ignores polite signals, and its death is what tells the engine to stop.
trap 'disown; kill -KILL $namespaces; flock --wait 60 "$state/lock" true; exit 130' INT TERM HUP
wait $namespaces
