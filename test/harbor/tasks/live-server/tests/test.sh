#!/usr/bin/env bash
ask() { curl --silent --show-error --max-time 10 "http://127.0.0.1:8080/$1"; }
if [[ $(ask drawer) == reward && $(ask stressed) == desserts ]]; then reward=1; else reward=0; fi
echo $reward >/logs/verifier/reward.txt
