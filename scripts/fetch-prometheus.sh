#!/usr/bin/env bash
# Usage: fetch-prometheus.sh FOLDER
# Unpacks the distribution's Prometheus and promtool there. Installing them would start a service.
set -euo pipefail

rm -rf "$1"
mkdir -p "$1"
cd "$1"
((EUID != 0)) || apt-get -qq update || echo "fetch-prometheus: trying the lists at hand" >&2
# From Debian 13 on, promtool has a package of its own.
mapfile -t packages < <(apt-cache depends prometheus | sed -n 's/^ *Depends: \(promtool\)$/\1/p')
apt-get -qq -o APT::Sandbox::User="$(id -un)" download prometheus "${packages[@]}"
for package in ./*.deb; do
    dpkg-deb --extract "$package" .
    rm "$package"
done
