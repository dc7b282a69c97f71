#!/usr/bin/env bash
# Usage: setup.sh PART...
# Provides each part under .cache, and does nothing for one that is current:
#   llama.cpp      llama/env/bin/llama-server
#   ollama         ollama/bin/ollama
#   litellm        litellm/env/bin/litellm
#   trainer        llama/trainer/bin/python, with Hugging Face's datasets and transformers
#   135M, granite  llama/135M.gguf, llama/granite.gguf
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
root=$(cd "$here/../.." && pwd)
cache=$root/.cache/llama
mkdir -p "$cache"

# The Harbor suite uses the same cache and may be running too.
exec 9>"$cache/lock"
flock 9

convert() {
  local model=$cache/$1.gguf recipe
  recipe=$(cat "$here/convert.py" "$here/chat-template.jinja" | cksum)
  [[ -f $model && -f $model.recipe && $(<"$model.recipe") == "$recipe" ]] && return

  echo "Converting $1 to GGUF" >&2
  [[ -x $cache/venv/bin/pip ]] || python3 -m venv "$cache/venv"
  "$cache/venv/bin/python" -m pip install --quiet --no-compile --disable-pip-version-check \
    gguf==0.19.0 huggingface_hub ml_dtypes safetensors
  "$cache/venv/bin/python" "$here/convert.py" "$1" "$cache/download" "$model.partial"
  mv "$model.partial" "$model"
  echo "$recipe" >"$model.recipe"
}

install_in_venv() {
  local venv=$1
  shift
  [[ -f $venv/.packages && $(<"$venv/.packages") == "$*" ]] && return

  echo "Installing $*" >&2
  python3 -m venv "$venv"
  "$venv/bin/python" -m pip install --quiet --no-compile --disable-pip-version-check "$@"
  echo "$*" >"$venv/.packages"
}

for part; do
  case $part in
    llama.cpp) bash "$root/scripts/conda.sh" "$cache/env" "llama.cpp=*=cpu*" ;;
    ollama) bash "$root/scripts/conda.sh" "$root/.cache/ollama" "ollama=0.24.*=cpu*" ;;
    litellm) install_in_venv "$root/.cache/litellm/env" "litellm[proxy]==1.108.22" ;;
    trainer) install_in_venv "$cache/trainer" datasets==5.2.0 transformers==5.27.1 jinja2 ;;
    *) convert "$part" ;;
  esac
done
