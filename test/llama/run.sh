#!/usr/bin/env bash
set -euo pipefail
cd "$(dirname "$0")/../.."

bash test/llama/setup.sh
npx vitest run --project llama "$@"
