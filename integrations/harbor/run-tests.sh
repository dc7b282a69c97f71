#!/usr/bin/env bash
# Runs real Harbor jobs against the built file, and leaves them in .cache/harbor/jobs. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/../.."
source integrations/harbor/setup.sh

# Installed as a user would, so that the tests run the copy of the built file that is inside the package.
python -m pip install --quiet --disable-pip-version-check --root-user-action=ignore --no-deps --force-reinstall \
  ./integrations/harbor
python -m pytest -p no:cacheprovider test/harbor "$@"
npx vitest run --project harbor
