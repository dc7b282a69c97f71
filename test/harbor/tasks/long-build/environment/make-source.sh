#!/usr/bin/env bash
# A program whose one error comes after about 300 KB of warnings.
parts=1200
{
  echo '#include <stdio.h>'
  for ((part = 1; part <= parts; part++)); do
    echo "static int part_$part(void) { int unused_$part; return $part; }"
  done
  echo 'int main(void) {'
  echo '  int sum = 0;'
  for ((part = 1; part <= parts; part++)); do echo "  sum += part_$part();"; done
  printf '%s\n' '  printf("%d\n", summ);' '}'
} >total.c
