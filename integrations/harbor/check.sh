#!/usr/bin/env bash
# Lints the adapter and its tests, and type-checks the adapter.
set -euo pipefail
cd "$(dirname "$0")/../.."
source integrations/harbor/setup.sh

config=integrations/harbor/pyproject.toml
ruff check --no-cache --config "$config" integrations/harbor test/harbor
ruff format --check --no-cache --config "$config" integrations/harbor test/harbor
mypy --config-file "$config" --cache-dir "$cache/mypy" integrations/harbor/src
