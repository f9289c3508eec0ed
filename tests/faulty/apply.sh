#!/bin/sh
# Usage: apply.sh NAME.patch FOLDER. Writes the sources of that faulty plugin.
set -eu
base=$(sed -n 's/^Base: //p' "$1")
rm -rf "$2"
mkdir -p "$2"
if [ "$base" = cpu ]; then cp plugins/cpu/* plugins/common/host_memory.c "$2"; else cp "tools/templates/$base.c" "$2"; fi
patch --silent --fuzz=0 --no-backup-if-mismatch -p1 -d "$2" <"$1"
