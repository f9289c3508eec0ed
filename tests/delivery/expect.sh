# shellcheck shell=sh
# For the scripts here. A command's output shows only if something is wrong.

fail() { printf '%s\n' "${output-}" "FAILED: $1" >&2 && exit 1; }

succeeds() { output=$("$@" 2>&1) || fail "$*"; }
fails() { ! output=$("$@" 2>&1) || fail "this should not work: $*"; }

# The last command printed each of these.
said() {
  for words in "$@"; do
    case $output in *"$words"*) ;; *) fail "the output lacks '$words'" ;; esac
  done
}
