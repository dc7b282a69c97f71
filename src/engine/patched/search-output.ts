import { EventEmitter } from "node:events";
import type { Readable } from "node:stream";

/** In place of `readline`, which also ends a line at a lone CR and, on Node 24, at U+2028 and U+2029. */
export function lineReader(input: Readable): EventEmitter & { close(): void } {
  const reader = new EventEmitter();
  let unfinished = "";
  input.setEncoding("utf8").on("data", (text: string) => {
    const lines = text.split("\n");
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop() ?? "";
    for (const line of lines) reader.emit("line", line);
  });
  return Object.assign(reader, { close: () => void reader.removeAllListeners() });
}

const SHOWN_PATHS = 3;

/** ripgrep exits as after a failure if it could not read one path, though it has searched the rest. */
export function unreadNotice(code: number | null, stderr: string): string | undefined {
  const lines = stderr.trim().split("\n");
  if (code !== 2 || !lines.every((line) => /\(os error \d+\)$/.test(line))) return undefined;
  return `${lines.length} path(s) could not be searched. ${lines.slice(0, SHOWN_PATHS).join("; ")}`;
}
