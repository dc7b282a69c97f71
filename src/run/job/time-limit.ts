import { runInNewContext } from "node:vm";

/**
 * Runs synchronous work, such as a pattern that backtracks. Undefined where it runs out of time or of stack. Work that
 * a busy machine gave less than half of the time starts again, so that load alone fails nothing.
 */
export function withinCpuTime<Result>(ms: number, work: () => Result): Result | undefined {
  const start = process.cpuUsage();
  do {
    try {
      return runInNewContext("work()", { work }, { timeout: ms });
    } catch (error) {
      if (error instanceof RangeError) return undefined;
      if ((error as NodeJS.ErrnoException).code !== "ERR_SCRIPT_EXECUTION_TIMEOUT") throw error;
    }
  } while (process.cpuUsage(start).user / 1000 < ms / 2);
  return undefined;
}
