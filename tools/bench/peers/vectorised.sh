#!/bin/sh
# Usage: vectorised.sh KERNELS.c REPORT. Fails unless the report of gcc or clang has saxpy's loop as vectorised.
set -eu

line=$(awk '/^WEIR_KERNEL\(saxpy,/ { inside = 1 } inside && /WEIR_FOR_X/ { print NR; exit }' "$1")
grep -Eq "$(basename "$1"):$line:[0-9]+: .*(loop vectorized|vectorized loop)" "$2" && exit
echo "$1:$line: the compiler did not vectorise saxpy's loop. It reported:" >&2
cat "$2" >&2
exit 1
