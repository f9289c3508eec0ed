#!/bin/sh
# Usage: rules_tested.sh WEIR. Every rule of the contract has a test, each rule for plugins has a faulty plugin, and no
# case cites a rule or an entry that does not exist.
set -eu
failed=0
complain() { echo "$1" >&2 && failed=1; }

rules=$(sed -n 's/^- \*\*\([A-Z][0-9]*\)\*\*.*/\1/p' docs/contract.md)
cases=$("$1" conform --list && "$1" conform --list --ranks 2)
by_cases=$(echo "$cases" | cut -f 1,3 | sed 's/\.[^\t]*//' | grep -oE '[A-Z][0-9]+' | sort -u)
by_others=$(grep -rhoE '^(TEST(_ROWS|_ALONE)?|SCENARIO)\([A-Z][0-9]+_' tests | grep -oE '[A-Z][0-9]+' | sort -u)

for rule in $rules; do
  printf '%s\n%s\n' "$by_cases" "$by_others" | grep -qx "$rule" || complain "The rule $rule has no test."
  case $rule in P*) grep -qx "Rule: $rule" tests/faulty/*.patch || complain "No faulty plugin breaks $rule." ;; esac
done
for rule in $by_cases $by_others; do
  echo "$rules" | grep -qx "$rule" || complain "A test cites $rule, which is not in the contract."
done
for entry in $(echo "$cases" | cut -f 4 | grep -vx "every entry" | grep -oE '[a-z_]+' | sort -u); do
  grep -q "(\*$entry)" include/weir/plugin.h || complain "A case cites $entry, which is not an entry of a plugin."
done
vague=$(echo "$cases" | awk -F '\t' '$2 == "plugin" && ($4 == "-" || ($3 == "-" && $1 !~ /^P/)) { print $1 }')
[ -z "$vague" ] || complain "These plugin cases name no rule for plugins, or no entry: $vague"
if grep -rniE '\b(cuda|hip|rocm|opencl|pocl|nvidia|amd)\b' tests/conformance/cases tests/conformance/kit >&2; then
  complain "A case names a vendor."
fi
exit $failed
