import { closeSync, openSync, readSync } from "node:fs";
import type { ImageContent } from "@mariozechner/pi-ai";
import { processFileArguments } from "pi-dist/cli/file-processor.js";
import { detectSupportedImageMimeTypeFromFile } from "pi-dist/utils/mime.js";
import type { ImageResize } from "../shapes/types.ts";

/** How JPEG, PNG, GIF and WebP files begin, as Latin-1. */
const IMAGE_START = /^(\xff\xd8\xff|\x89PNG|GIF8[79]a|RIFF.{4}WEBP)/s;
/** Text can begin as GIF and WebP do, but their headers hold a zero byte well before this. */
const HEADER_BYTES = 1024;

/** pi's answer, which would take any text that starts with "GIF" for an image, and load a library to say so. */
export async function imageTypeOf(path: string): Promise<string | null> {
  const header = Buffer.alloc(HEADER_BYTES);
  const fd = openSync(path, "r");
  let start: string;
  try {
    start = header.toString("latin1", 0, readSync(fd, header));
  } finally {
    closeSync(fd);
  }
  return IMAGE_START.test(start) && start.includes("\0") ? detectSupportedImageMimeTypeFromFile(path) : null;
}

export function attachImage(path: string, resize: ImageResize): Promise<{ text: string; images: ImageContent[] }> {
  const options = { autoResizeImages: resize !== false, resize };
  return processFileArguments([path], options);
}
