# shellcheck shell=bash
# Sourced from the project's root. Puts Python 3.12, Harbor, bubblewrap, socat and the linters on PATH.
cache=$PWD/.cache/harbor
requirements=integrations/harbor/requirements-dev.txt

bash scripts/conda.sh "$cache/env" python=3.12 pip bubblewrap socat
export PATH=$cache/env/bin:$PATH
if ! cmp -s "$requirements" "$cache/env/requirements.txt"; then
  python -m pip install --quiet --disable-pip-version-check --root-user-action=ignore -r "$requirements"
  cp "$requirements" "$cache/env/requirements.txt"
fi
