#!/bin/sh
# Run inside the Node image: adds Node, what it links to, and their licences to the root that holds the bundle.
set -eu
root=$1
program=/opt/acme-solver/acme-solver.cjs
node=$(readlink -f "$(command -v node)")

# Files keep their paths, so the loader finds them as it did here.
libraries=$(ldd "$node" | grep -o '/[^ ]*')
for file in "$node" $libraries; do
  mkdir -p "$root$(dirname "$file")"
  strip --strip-unneeded -o "$root$file" "$file"
  chmod 755 "$root$file"
done
# Debian's Node keeps some of its own modules outside the binary.
if [ -d /usr/share/nodejs ]; then cp -RL --parents /usr/share/nodejs "$root"; fi

mkdir -p "$root/usr/local/bin" "$root/licenses"
[ "$node" = /usr/local/bin/node ] || ln -s "$node" "$root/usr/local/bin/node"
ln -s "$program" "$root/usr/local/bin/acme-solver"
mkdir -m 777 "$root/data"

# There is no env to find Node with. From 24.6, Node can size its heap by the container's memory limit.
heap=--max-old-space-size-percentage=55
node "$heap" -e 0 2>/dev/null || heap=
sed -i "1s|.*|#!/usr/local/bin/node $heap|" "$root$program"

mv "$root/opt/acme-solver/THIRD_PARTY_NOTICES" "$root/licenses/bundle"
for notice in "${node%/bin/node}/LICENSE" /usr/share/doc/nodejs/copyright /usr/share/doc/libc6/copyright /usr/share/doc/libstdc++6/copyright; do
  if [ -f "$notice" ]; then cp -L "$notice" "$root/licenses/$(echo "$notice" | sed 's|.*/LICENSE|node|; s|/usr/share/doc/||; s|/copyright||')"; fi
done
chmod -R a+rX "$root"
