# Writes `files` logs of about 4 KB. They are mostly digits, which cost three times the tokens of prose.

# A Lehmer generator, since awk's own rand() differs between implementations.
function below(limit) {
  state = (state * 48271) % 2147483647
  return state % limit
}

BEGIN {
  state = 1
  lines = 48
  for (file = 1; file <= files; file++) {
    path = sprintf("logs/%02d.log", file)
    fatal = below(lines)
    for (line = 0; line < lines; line++) {
      printf "2025-%02d-%02dT", 1 + below(12), 1 + below(28) > path
      printf "%02d:%02d:%02d.%03dZ ", below(24), below(60), below(60), below(1000) > path
      printf "%s 10.%d.%d.%d ", (line == fatal ? "FATAL" : "INFO"), below(256), below(256), below(256) > path
      printf "request=%08x status=%d %dms\n", below(2147483647), 200 + below(300), below(5000) > path
    }
    close(path)
  }
}
