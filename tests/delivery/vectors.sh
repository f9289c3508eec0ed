#!/bin/sh
# Usage: vectors.sh BUILD. One image runs on old and new processors, and gives the same bits on all of them, with either
# compiler (K4). BUILD/aarch64 is a build for that processor.
set -eu
build=$1
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# Usage: prepare COMPILER BUILD
prepare() {
  CC=$1 "$build/bin/weir" build-kernel --quiet --for cpu --output "$work/kernels" tests/delivery/vectors_kernels.c
  "$1" -Iinclude tests/delivery/vectors.c -L"$2/lib" -lweir -Wl,-rpath,"$(realpath "$2/lib")" -o "$work/vectors"
}

expected=
expect_same() {
  seen=$("$@" "$work/vectors" "$work/kernels" 2>"$work/errors") || { cat "$work/errors" >&2 && exit 1; }
  [ "$seen" = "${expected:=$seen}" ] || { echo "Under '$*' the kernel gave $seen, and not $expected." >&2 && exit 1; }
}

for compiler in gcc clang; do
  prepare "$compiler" "$build"
  expect_same env
  [ "$(uname -m)" = x86_64 ] || continue
  expect_same qemu-x86_64 -cpu Nehalem
  expect_same qemu-x86_64 -cpu Haswell
done
prepare aarch64-linux-gnu-gcc "$build/aarch64"
for processor in cortex-a57 max; do expect_same qemu-aarch64 -L /usr/aarch64-linux-gnu -cpu "$processor"; done
echo "One kernel gave the same bits with every width of vector"
