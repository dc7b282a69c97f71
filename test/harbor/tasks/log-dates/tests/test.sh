#!/usr/bin/env bash
expected=$(grep -h FATAL /app/logs/*.log | cut -c1-10)
if [[ -n $expected ]] && diff <(echo "$expected") /app/dates.txt; then reward=1; else reward=0; fi
echo $reward >/logs/verifier/reward.txt
