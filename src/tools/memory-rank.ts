/** When memory runs out, Linux kills the largest process. Among many small jobs that would be the runner. */
import { readFileSync, writeFileSync } from "node:fs";

const ADJUSTMENT = "/proc/self/oom_score_adj";
const HIGHEST = "1000";

/** Returns the value that it had, unless the system has none or keeps it from us. */
function adjust(value: string): string | undefined {
  try {
    const before = readFileSync(ADJUSTMENT, "utf8");
    writeFileSync(ADJUSTMENT, value);
    return before;
  } catch {
    return undefined;
  }
}

/** Has the process that `spawn` starts inherit the highest rank. Set afterwards, it would miss its first children. */
export function firstToBeKilled<Child>(spawn: () => Child): Child {
  const own = adjust(HIGHEST);
  try {
    return spawn();
  } finally {
    if (own) adjust(own);
  }
}
