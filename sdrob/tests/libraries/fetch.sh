#!/bin/bash
# usage: fetch.sh FOLDER [PACKAGE]
# Unpacks the upstream source of a Debian package at FOLDER/PACKAGE. Without a package, fetches the
# index that this needs. apt checks the signatures, and the machine's own apt lists stay as they are.
set -euo pipefail

folder=${1:?usage: fetch.sh FOLDER [PACKAGE]}
state=$folder/.apt
apt=(apt-get -qq -o "Dir::Etc::SourceList=$state/sources.list" -o Dir::Etc::SourceParts=-
    -o "Dir::State::Lists=$state/lists" -o "Dir::Cache=$state/cache" -o APT::Sandbox::User="$(id -un)")

if (($# == 1)); then
    mkdir -p "$state/lists/partial" "$state/cache"
    # shellcheck source=/dev/null
    release=$(. /etc/os-release && echo "$VERSION_CODENAME")
    # shellcheck disable=SC2016 # apt expands it
    apt-get indextargets --format 'deb-src $(REPO_URI) $(RELEASE) $(COMPONENT)' \
        "Codename: $release" "Created-By: Packages" | sort -u >"$state/sources.list"
    if [[ ! -s $state/sources.list ]]; then
        echo "fetch.sh: apt knows no archive of $release; run 'apt-get update'" >&2
        exit 1
    fi
    exec "${apt[@]}" update --error-on=any
fi

rm -rf "${folder:?}/$2"
mkdir -p "$folder/$2/.download"
cd "$folder/$2/.download"
"${apt[@]}" source --download-only --only-source "$2" >/dev/null
tar --extract --file ./*.orig.tar.*[^c] --directory .. --strip-components 1 --no-same-owner
