#!/bin/sh
# Adds one architecture's container image to a manifest list. Needs buildah and micromamba. Further arguments go to buildah.
set -eu
architecture=${1:?amd64 or arm64}
folder=${2:?the folder of the binaries}
image=${3:?the name of the image}
shift 3

case $architecture in amd64) platform=linux-64 ;; arm64) platform=linux-aarch64 ;; esac
context=$(mktemp -d)
trap 'rm -rf "$context"' EXIT
micromamba create --yes --quiet --no-deps --prefix "$context/tools" --platform "$platform" --channel conda-forge \
  kubernetes-helm kustomize
install "$folder/olmship-linux-$architecture" "$context/tools/bin/olmship"
buildah build --platform "linux/$architecture" --manifest "$image" --file "$(dirname "$0")/Containerfile" "$@" \
  "$context/tools/bin"
