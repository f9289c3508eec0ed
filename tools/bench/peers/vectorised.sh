#!/bin/sh
# Usage: vectorised.sh SOURCE.c REPORT. Fails unless the report of gcc or clang has each loop that the source marks
# "hot" as vectorised. Under a pragma, the report may name the pragma's line.
set -eu

lines=$(grep -n '/\* hot \*/' "$1" | cut -d: -f1)
[ -n "$lines" ] || { echo "$1 marks no loop as hot." >&2; exit 1; }
status=0
for line in $lines; do
  places=$line
  if sed -n "$((line - 1))p" "$1" | grep -q '^#pragma'; then places="$line|$((line - 1))"; fi
  grep -Eq "(^|/)$(basename "$1"):($places):[0-9]+: .*(loop vectorized|vectorized loop)" "$2" && continue
  echo "$1:$line: the compiler did not vectorise this loop. Its report is $2." >&2
  status=1
done
exit $status
