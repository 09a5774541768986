#!/bin/bash
# usage: base-image.sh NODE_PREFIX
# Makes localhost/node-base, a two-platform stand-in for the official Node image, so that tests need no registry.
set -eu
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
tools=bash,binutils,coreutils,dash,grep,libc-bin,sed

mmdebstrap --quiet --variant=extract --include=$tools bookworm "$work/amd64" &
mmdebstrap --quiet --variant=extract --include=$tools,nodejs --arch=arm64 --skip=check/qemu bookworm "$work/arm64"
wait $!
mkdir -p "$work/amd64/opt" "$work/amd64/etc/ssl/certs"
cp -a "$1" "$work/amd64/opt/node"
# npm inside the build has to trust what this machine trusts.
cp /etc/ssl/certs/ca-certificates.crt "$work/amd64/etc/ssl/certs/"

buildah manifest rm localhost/node-base >/dev/null 2>&1 || true
buildah manifest create localhost/node-base
for arch in amd64 arm64; do
  ln -sf dash "$work/$arch/bin/sh"
  container=$(buildah from --arch $arch scratch)
  buildah add --quiet "$container" "$work/$arch" /
  buildah config --arch $arch --env PATH=/opt/node/bin:/usr/bin:/bin --env NODE_EXTRA_CA_CERTS=/etc/ssl/certs/ca-certificates.crt "$container"
  buildah commit --quiet --rm "$container" localhost/node-base-$arch
  buildah manifest add localhost/node-base containers-storage:localhost/node-base-$arch
done
