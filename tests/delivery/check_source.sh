#!/bin/sh
# Usage: check_source.sh FOLDER. Unpacks Debian's source of Check there, since it has no build for musl, and its build
# for another processor needs a second architecture in dpkg. The system's own lists of packages are left alone.
set -eu

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
chmod 755 "$work"
mkdir -p "$work/lists/partial"

apt-cache madison check | awk -F '|' '$3 ~ /Packages/ { split($3, at, "[ ]+"); sub("/[^/]*$", "", at[3])
  print "deb-src", at[2], at[3], "main"; exit }' >"$work/sources.list"
[ -s "$work/sources.list" ] || { echo 'apt knows no package named check; run apt-get update.' >&2 && exit 1; }

own_apt() {
  apt-get -qq -o "Dir::Etc::SourceList=$work/sources.list" -o Dir::Etc::SourceParts=- -o "Dir::State::Lists=$work/lists" \
    -o Dir::Cache::pkgcache= -o Dir::Cache::srcpkgcache= -o "APT::Sandbox::User=$(id -un)" "$@"
}
own_apt update
(cd "$work" && own_apt source --download-only check >/dev/null)
mkdir -p "$1"
tar -xf "$work"/check_*.orig.tar.* -C "$1" --strip-components=1
