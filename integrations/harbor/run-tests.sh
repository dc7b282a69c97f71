#!/usr/bin/env bash
# Runs real Harbor jobs against the built file, and leaves them in .cache/harbor-tests/jobs.
# Arguments go to pytest in place of the whole suite: run-tests.sh test/harbor/test_node.py -k checksum
set -euo pipefail
cd "$(dirname "$0")/../.."
source integrations/harbor/setup.sh

# Built as for a user, so that the tests run the copy of the built file that is inside the package. It stays out of the
# Python environment, which several checkouts may share.
export PYTHONPATH=$PWD/.cache/harbor-tests/adapter
rm -rf "$PYTHONPATH"
python -m pip install --quiet --disable-pip-version-check --root-user-action=ignore --no-deps --no-build-isolation \
  --target "$PYTHONPATH" ./integrations/harbor

if (($# > 0)); then exec python -m pytest -p no:cacheprovider "$@"; fi
# A job mostly waits or uses one core. Tests of one file stay together, since some of them share a job.
python -m pytest -p no:cacheprovider --numprocesses 2 --dist loadfile test/harbor
npx vitest run --project harbor
