#!/bin/sh
# Usage: instructions.sh FOLDER, which holds the program `instructions` and null_cuda.so. Prints the instructions that
# the calling thread runs for each operation. Two lengths of run are subtracted, so that first calls do not count.
set -eu
folder=$1
short=10000
long=110000

command -v valgrind >/dev/null || { echo "Counting instructions needs valgrind, which 'tools/setup.sh bench' installs." >&2 && exit 1; }

count() {
  WEIR_CUDA_DRIVER=$folder/null_cuda.so valgrind --quiet --tool=callgrind --toggle-collect='counted_*' \
    --callgrind-out-file="$folder/callgrind.$1" "$folder/instructions" "$1" "$2" &&
    awk '$1 == "summary:" && $2 > 0 { print $2; found = 1 } END { exit !found }' "$folder/callgrind.$1"
}

printf '| Call | Instructions, with the loop, the plugin and the null driver |\n|---|---|\n'
for operation in copy launch; do
  few=$(count $operation $short)
  many=$(count $operation $long)
  echo "| weir_$operation | $(((many - few + (long - short) / 2) / (long - short))) |"
done
