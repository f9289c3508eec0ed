#!/bin/sh
# Includes point one way: each folder of hal/ may include only itself and the folders listed for it.
set -eu
failed=0

allow() {
  folder=$1
  allowed=$(echo "$*" | tr ' ' '|')
  if grep -rn '#include "' "hal/$folder" | grep -Ev "#include \"($allowed)/"; then
    echo "hal/$folder may include only: $*" >&2
    failed=1
  fi
}

allow base
allow loader base
allow timeline base
allow sched base timeline
allow memory base timeline
allow core base loader timeline sched memory
allow runtime base
exit $failed
