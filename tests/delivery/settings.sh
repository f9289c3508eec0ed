#!/bin/sh
# Other flags rebuild everything. The same flags write nothing, so that two makes can share a finished build.
set -eu
. tests/delivery/expect.sh

build=$(mktemp -d)
trap 'rm -rf "$build"' EXIT

# Usage: written_with CFLAGS. Leaves in $output what a make with these flags wrote.
written_with() {
  find "$build" -exec touch -t 200001010000 {} +
  succeeds env MAKEFLAGS= make BUILD="$build" CFLAGS="$1" "$build/settings"
  succeeds find "$build" -newermt 2001-01-01
}

for flags in -O1 "-O1 -DTEXT='\"100%\\c\"'" "-O1 -DTEXT='\"100%\\c, and more\"'"; do
  written_with "$flags"
  said "$build/settings"
  written_with "$flags"
  [ -z "$output" ] || fail "a second make with $flags should write nothing"
done
