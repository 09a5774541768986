#!/bin/bash
# usage: with-arm64.sh COMMAND...
# Runs a command in a user namespace where, and only where, arm64 programs run under qemu. Needs Linux 6.7.
set -eu

if [ "$1" = --mapped ]; then
  shift
  registry=$(mktemp -d)
  mount -t binfmt_misc binfmt_misc "$registry"
  tr -d '\n' </usr/lib/binfmt.d/qemu-aarch64.conf >"$registry/register"
  exec "$@"
fi

# The ids have to be mapped from outside, and the exec after that is what makes the child root.
unshare --user --mount sh -c 'until grep -q . /proc/self/gid_map; do sleep 0.02; done; exec "$0" --mapped "$@"' "$0" "$@" &
while [ "$(readlink /proc/$!/ns/user)" = "$(readlink /proc/self/ns/user)" ]; do sleep 0.02; done
for map in uid_map gid_map; do echo '0 0 65536' >"/proc/$!/$map"; done
wait $!
