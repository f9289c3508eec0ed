#!/bin/sh
# Usage: install.sh [SOURCE:DESTINATION]... Installs the files, and removes the rest of the last install; so with none,
# it uninstalls. A manifest lists Weir's own files, and nothing else is touched, such as a vendor's plugin.
set -eu
umask 022

fail() { echo "$1" >&2 && exit 1; }

# Not every shell expands the ~ in PREFIX=~/weir.
with_home() { case $1 in \~ | \~/*) printf '%s' "$HOME${1#?}" ;; *) printf '%s' "$1" ;; esac; }

prefix=$(with_home "$INSTALL_PREFIX")
case $prefix in /*) ;; *) prefix=$PWD/$prefix ;; esac
[ -n "$INSTALL_PREFIX" ] || prefix=
root=$(with_home "$INSTALL_DESTDIR")$prefix
case $root in -*) root=./$root ;; esac
manifest=$root/share/weir/manifest

wanted=$(for pair in "$@"; do echo "${pair#*:}"; done)
earlier=
[ ! -e "$manifest" ] || earlier=$(cat "$manifest")

if [ $# -eq 0 ]; then
  [ -e "$manifest" ] || fail "Weir is not installed in $root; give the PREFIX and DESTDIR that it has now."
else
  # First, so that an install which fails halfway can still be undone.
  { mkdir -p "${manifest%/*}" && printf '%s\n' "$earlier" "$wanted" >"$manifest"; } ||
    fail "Cannot write in $root. Run this as root, or give a PREFIX such as ~/.local."
fi

for pair in "$@"; do
  source=${pair%%:*}
  destination=$root/${pair#*:}
  mkdir -p "${destination%/*}"
  if [ -L "$source" ]; then
    ln -sfn "$(readlink "$source")" "$destination"
  else
    install -m "$([ -x "$source" ] && echo 755 || echo 644)" "$source" "$destination"
  fi
done

for file in $earlier; do
  echo "$wanted" | grep -qxF "$file" || rm -f "$root/$file"
done

if [ $# -gt 0 ]; then
  echo "$wanted" >"$manifest"
  printf 'Installed Weir in %s\n' "$root"
  exit
fi
rm "$manifest"
for folder in include/weir lib/weir lib/cmake/weir share/weir share/doc/weir; do
  [ ! -d "$root/$folder" ] || find "$root/$folder" -depth -type d -empty -delete
done
printf 'Removed Weir from %s\n' "$root"
