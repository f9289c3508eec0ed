#!/bin/sh
# Usage: check.sh FOLDER MODEL SWITCH. Searches every state of the model, in FOLDER. With a NO_ switch the search must
# find an error, and with any other it must find none. An error leaves its trail there, for `spin -t -p`.
set -eu
mkdir -p "$1"
cp "$2" "$1"
cd "$1"
model=$(basename "$2")
# A step is taken out of a setting that passes with it.
case $3 in NO_*) errors=1 level=0 slots=20 setting=TWO_WORKERS ;; *) errors=0 level=1 slots=24 setting=$3 ;; esac

spin "-D$setting" "-D$3" -a "$model" >log || { cat log && exit 1; }
${CC:-cc} -w "-O$level" -DSAFETY -DNOFAIR -DMEMLIM=4096 -o pan pan.c
./pan -m1000000 "-w$slots" -n >>log || true # judged by what it says

if ! grep -q "errors: $errors\$" log || grep -qE 'too small|MEMLIM|out of memory' log; then
  cat log
  echo "$model with $3: expected $errors errors from a whole search" >&2
  exit 1
fi
if [ $errors -eq 0 ]; then
  echo "$model with $3: no error in $(awk '/states, stored/ { print $1 }' log) states"
else
  found=$(grep -oE -m 1 'invalid end state|assertion violated' log)
  echo "$model with $3: $found, as expected"
fi
