#!/usr/bin/env bash
cd /app
# 1 + 2 + ... + 1200
if make --always-make >/dev/null 2>&1 && [[ $(./total) == 720600 ]]; then reward=1; else reward=0; fi
echo $reward >/logs/verifier/reward.txt
