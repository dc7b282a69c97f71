#!/usr/bin/env bash
# Usage: conda.sh PREFIX PACKAGE...
# Installs conda-forge packages into PREFIX, unless the same list is there already.
set -euo pipefail

prefix=$1
shift
stamp=$prefix/.packages

[[ -f $stamp && $(<"$stamp") == "$*" ]] && exit 0
if ! command -v micromamba >/dev/null; then
  echo "micromamba is needed to install $* from conda-forge: https://mamba.readthedocs.io" >&2
  exit 1
fi
echo "Installing $* into $prefix" >&2
micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$@" >&2
echo "$*" >"$stamp"
