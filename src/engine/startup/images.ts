import { closeSync, openSync, readSync } from "node:fs";

/** Text can begin as GIF, WebP and BMP do, but every image's header holds a zero byte well before this. */
const HEADER_BYTES = 1024;

function startsAsBinary(path: string): boolean {
  const header = Buffer.alloc(HEADER_BYTES);
  const fd = openSync(path, "r");
  try {
    return header.subarray(0, readSync(fd, header)).includes(0);
  } finally {
    closeSync(fd);
  }
}

type Detect = (path: string) => Promise<string | null>;

/** pi's own test would take any text that starts with "GIF89a" for an image, and may load a library to say so. */
export const sparingText =
  (detect: Detect): Detect =>
  async (path) =>
    startsAsBinary(path) ? detect(path) : null;
