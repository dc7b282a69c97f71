/** On a large machine V8 lets a busy process grow to several times what it holds. These flags trade a little CPU for that. */
const LEAN_FLAGS = [
  "--semi-space-growth-factor=1",
  "--heap-growing-percent=30",
  "--incremental-marking-soft-trigger=30",
  // Inlining into a provider's stream loop takes 20 MB that the allocator never gives back.
  "--no-maglev-inlining",
];
/** V8 complains on stderr of a flag that it does not know. */
const NEWEST_TESTED_NODE = 24;
/** Once a flag is set, Node compiles its built-in modules from source, so this waits until they are loaded. */
const START_UP_TURNS = 3;

export function keepHeapSmall(turns: number): void {
  if (turns !== START_UP_TURNS || Number.parseInt(process.versions.node, 10) > NEWEST_TESTED_NODE) return;
  const { setFlagsFromString }: typeof import("node:v8") = require("node:v8");
  for (const flag of LEAN_FLAGS) setFlagsFromString(flag);
}
