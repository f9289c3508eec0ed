#!/bin/sh
# Usage: exports.sh BUILD. The libraries export exactly what the headers declare, a plugin only its entry, and none of
# them links more than libc.
set -eu
build=$1
failed=0

expect() {
  [ "$2" = "$3" ] && return
  echo "$1 differ:" >&2
  printf '%s\n%s\n' "$2" "$3" | sort | uniq -u >&2
  failed=1
}

defined() { nm --defined-only --extern-only "$@" | awk 'NF == 3 { print $3 }' | sort; }
needed() { readelf -d "$1" | sed -n 's/.*(NEEDED).*\[\(.*\)\]/\1/p' | grep -Ev '^(libc|libdl|libpthread|ld-linux.*)\.so' || true; }

declared=$(sed -n 's/^WEIR_API .*[ *]\(weir_[a-z0-9_]*\)(.*/\1/p' include/weir/*.h | grep -vx weir_plugin_entry | sort)
expect "The headers and the exports of libweir.so" "$declared" "$(defined -D "$build/lib/libweir.so")"
expect "The headers and the exports of libweir.a" "$declared" "$(defined "$build/lib/libweir.a")"
expect "The allowed and the linked libraries of libweir.so" "" "$(needed "$build/lib/libweir.so")"
for plugin in "$build"/lib/weir/weir-*.so; do
  expect "The expected and the actual exports of $plugin" weir_plugin_entry "$(defined -D "$plugin")"
  expect "The allowed and the linked libraries of $plugin" "" "$(needed "$plugin")"
done
exit $failed
