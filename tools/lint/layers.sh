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
allow observe base
allow timeline base observe
allow sched base timeline
allow memory base timeline
allow core base observe loader timeline sched memory
allow runtime base observe core
exit $failed
