#!/usr/bin/env bash
# Provides .cache/llama/env/bin/llama-server and .cache/llama/model.gguf. Does nothing once both are current.
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
root=$(cd "$here/../.." && pwd)
cache=$root/.cache/llama
mkdir -p "$cache"

# The Harbor suite uses the same cache and may be running too.
exec 9>"$cache/lock"
flock 9

bash "$root/scripts/conda.sh" "$cache/env" "llama.cpp=*=cpu*"

recipe=$(cat "$here/convert.py" "$here/chat-template.jinja" | cksum)
[[ -f $cache/model.gguf && -f $cache/recipe && $(<"$cache/recipe") == "$recipe" ]] && exit 0

echo "Converting SmolLM2-135M-Instruct to GGUF" >&2
python3 -m venv "$cache/venv"
"$cache/venv/bin/pip" install --quiet --disable-pip-version-check gguf==0.19.0 huggingface_hub ml_dtypes safetensors
"$cache/venv/bin/python" "$here/convert.py" "$cache/download" "$cache/model.partial"
mv "$cache/model.partial" "$cache/model.gguf"
echo "$recipe" >"$cache/recipe"
