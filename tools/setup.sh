#!/bin/sh
# Installs the Debian packages that are missing for each named purpose: test, backends, bench, delivery, ci.
set -eu

packages=
for purpose in "$@"; do
  case $purpose in
    test) packages="$packages check libclang-dev libjansson-dev libxml2-utils pkgconf python3 python3-dev" ;;
    backends) packages="$packages libclang-dev ocl-icd-opencl-dev pocl-opencl-icd libamdhip64-dev hipcc" ;;
    bench) packages="$packages g++ libclang-dev libtbb-dev libstarpu-dev ocl-icd-opencl-dev pocl-opencl-icd valgrind" ;;
    delivery)
      packages="$packages cmake g++ git man-db mpich libmpich-dev musl-tools qemu-user gcc-aarch64-linux-gnu"
      packages="$packages libc6-dev-arm64-cross abigail-tools python3-venv iproute2"
      ;;
    ci) packages="$packages gcc g++ make binutils clang clang-format clang-tidy libclang-rt-dev patch python3-venv shellcheck spin" ;;
    *) echo "setup.sh: unknown purpose '$purpose'; use test, backends, bench, delivery or ci" >&2 && exit 2 ;;
  esac
done

if ! command -v dpkg-query >/dev/null; then
  echo "setup.sh: this is not Debian or Ubuntu; install your system's equivalents of:$packages" >&2
  exit 0
fi

missing=
for package in $packages; do
  dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || missing="$missing $package"
done
[ -n "$missing" ] || exit 0

as_root=
[ "$(id -u)" -eq 0 ] || as_root=sudo
echo "Installing:$missing"
$as_root apt-get update -qq
# shellcheck disable=SC2086 # a list of names
$as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing >/dev/null
