#!/bin/sh
# Usage: catch.sh WEIR NAME.patch NAME.so. A case that claims to check the broken rule must fail.
# A plugin that does not even open has not been caught by a case, and does not count.
set -eu
rule=$(sed -n 's/^Rule: //p' "$2")
log=${3%.so}.tap
name=$(basename "$2" .patch)

WEIR_CPU_DEVICES=2 "$1" conform "$3" --filter "$rule" --fail-fast --timeout 10 --tap >"$log" 2>&1 || true
caught_by=$(sed -n 's/^not ok [0-9]* - [a-z]*:0 //p' "$log")
if [ -z "$caught_by" ]; then
  echo "NOT CAUGHT: $name breaks $rule, and no case of that rule failed; see $log" >&2
  exit 1
fi
echo "caught: $name ($rule) by $caught_by"
