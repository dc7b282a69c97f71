import { counted, grouped } from "./format.ts";

/** A report that is done sooner shows no progress at all. */
const REDRAW_MS = 200;
const CLEAR_LINE = "\r\x1b[K";

export interface Progress {
  read(bytes: number): void;
  nextTrial(): void;
  clear(): void;
}

export function startProgress(total: number, draw: ((text: string) => void) | undefined, now = Date.now): Progress {
  let trial = 1;
  let bytesRead = 0;
  let drawnAt = now();
  let isShown = false;
  return {
    read(bytes) {
      bytesRead += bytes;
      if (!draw || now() - drawnAt < REDRAW_MS) return;
      draw(`${CLEAR_LINE}Reading ${grouped(trial)} of ${counted(total, "trial")}, ${grouped(bytesRead / 1e6)} MB`);
      drawnAt = now();
      isShown = true;
    },
    nextTrial() {
      trial++;
    },
    clear() {
      if (isShown) draw?.(CLEAR_LINE);
    },
  };
}
