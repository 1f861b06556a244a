#!/bin/sh
# Prints where this version's release files are: below `repository` of Cargo.toml. Prints nothing while that is not set.
set -eu

setting() {
  sed -n "s/^$1 = \"\(.*\)\".*/\1/p" "$(dirname "$0")/../Cargo.toml"
}

repository=$(setting repository)
[ -z "$repository" ] || echo "$repository/releases/download/v$(setting version)"
