/** pi's file tools over operations that cannot hang, and that a stop cannot interrupt halfway through a write. */
import { isUtf8 } from "node:buffer";
import { accessSync, constants, fstatSync, mkdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { devNull } from "node:os";
import type { PiTools } from "../shapes/types.ts";
import { MEGABYTE } from "../util/text.ts";
import { applyEditsExactly } from "./exact-edit.ts";

/** pi's tools hold a file in memory several times over. */
const FILE_LIMIT = 256 * MEGABYTE;

/** By byte order mark. UTF-32LE's begins with UTF-16LE's, so it comes first. */
const WIDE_ENCODINGS = { fffe0000: "UTF-32LE", "0000feff": "UTF-32BE", fffe: "UTF-16LE", feff: "UTF-16BE" };

const wideEncodingOf = (bytes: Buffer): string | undefined =>
  Object.entries(WIDE_ENCODINGS).find(([mark]) => bytes.toString("hex", 0, 4).startsWith(mark))?.[1];

/** A missing path is left for the tool to report in pi's words. */
export function refuseSpecialFile(path: string): void {
  const stats = statSync(path, { throwIfNoEntry: false });
  if (stats && !stats.isFile() && !stats.isDirectory() && path !== devNull) {
    throw new Error(`${path} is a pipe, socket or device, not a regular file. Use bash, with a timeout.`);
  }
}

function readRegularFile(path: string): Buffer {
  if (statSync(path).size > FILE_LIMIT) {
    throw new Error(`${path} is over the limit of ${FILE_LIMIT / MEGABYTE} MB. Use bash to work on a part of it.`);
  }
  return readFileSync(path);
}

/** pi's read takes every text for UTF-8. */
function readAsUtf8(path: string): Buffer {
  const bytes = readRegularFile(path);
  const encoding = wideEncodingOf(bytes);
  if (encoding?.startsWith("UTF-32")) throw new Error(`${path} is ${encoding} text. Use bash, with iconv.`);
  return encoding ? Buffer.from(new TextDecoder(encoding).decode(bytes)) : bytes;
}

function writeRegularFile(path: string, content: string): void {
  refuseSpecialFile(path);
  const target = statSync(path, { throwIfNoEntry: false });
  const isOwnOutput = [1, 2]
    .map((fd) => fstatSync(fd))
    .some(({ dev, ino }) => dev === target?.dev && ino === target.ino);
  if (isOwnOutput && path !== devNull) throw new Error(`${path} is the runner's own output`);
  writeFileSync(path, content);
}

export function safeRead(
  pi: PiTools,
  cwd: string,
  autoResizeImages: boolean,
): ReturnType<PiTools["createReadToolDefinition"]>["execute"] {
  const operations = {
    access: async (path: string): Promise<void> => {
      accessSync(path, constants.R_OK);
      refuseSpecialFile(path);
    },
    detectImageMimeType: pi.imageTypeOf,
    readFile: async (path: string): Promise<Buffer> => readAsUtf8(path),
  };
  return pi.createReadToolDefinition(cwd, { autoResizeImages, operations }).execute;
}

export function safeWrite(pi: PiTools, cwd: string): ReturnType<PiTools["createWriteToolDefinition"]>["execute"] {
  const operations = {
    mkdir: async (folder: string): Promise<void> => void mkdirSync(folder, { recursive: true }),
    writeFile: async (path: string, content: string): Promise<void> => writeRegularFile(path, content),
  };
  return pi.createWriteToolDefinition(cwd, { operations }).execute;
}

export function safeEdit(pi: PiTools, cwd: string): ReturnType<PiTools["createEditToolDefinition"]>["execute"] {
  return (id, input, ...rest) => {
    let original = "";
    const operations = {
      access: async (path: string): Promise<void> => accessSync(path, constants.R_OK | constants.W_OK),
      readFile: async (path: string): Promise<Buffer> => {
        refuseSpecialFile(path);
        const bytes = readRegularFile(path);
        if (!isUtf8(bytes)) {
          const kind = wideEncodingOf(bytes) ?? "not valid UTF-8";
          throw new Error(`${path} is ${kind}, and an edit would damage it. Use bash.`);
        }
        original = bytes.toString();
        return bytes;
      },
      writeFile: async (path: string): Promise<void> =>
        writeRegularFile(path, applyEditsExactly(pi, original, input.edits)),
    };
    return pi.createEditToolDefinition(cwd, { operations }).execute(id, input, ...rest);
  };
}
