import { finished } from "node:stream/promises";
import { OutputLog } from "../../../output/command-log.ts";

type Saved = { kind: "saved"; path: string } | { kind: "failed"; error: string };

/** In place of pi's file for a command's full output, which has no bound. */
export function openLog(prefix: string): { result: Saved; write(data: Buffer): void; close(): Promise<Saved> } {
  const log = new OutputLog(prefix);
  const result = (): Saved => (log.error ? { kind: "failed", error: log.error } : { kind: "saved", path: log.path });
  return {
    get result() {
      return result();
    },
    write: (data) => void (log.writable && log.write(data)),
    close: () => finished(log.end()).then(result),
  };
}
