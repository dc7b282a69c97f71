/**
 * pi's file tools over operations that cannot hang, and that a stop cannot interrupt halfway through a write. They act
 * on the path that they are given here, since pi respells the one that the model wrote.
 */
import { isUtf8 } from "node:buffer";
import { accessSync, constants, fstatSync, mkdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { devNull } from "node:os";
import { dirname } from "node:path";
import { contentText } from "../shapes/content.ts";
import type { PiTools, ToolSettings } from "../shapes/types.ts";
import { utf8Chunks, wideEncodingOf } from "../util/file-lines.ts";
import { MEGABYTE } from "../util/text.ts";
import { applyEditsExactly } from "./exact-edit.ts";
import { type Excerpt, excerptFor } from "./excerpt.ts";

export type Execute<Name extends string> =
  PiTools extends Record<`create${Name}ToolDefinition`, (cwd: string) => { execute: infer Run }> ? Run : never;

/** For what is held in memory as a whole: an image, or a file that is edited. */
const FILE_LIMIT = 256 * MEGABYTE;

/** A missing path is left for the tool to report in pi's words. */
export function refuseSpecialFile(path: string): void {
  const stats = statSync(path, { throwIfNoEntry: false });
  if (stats && !stats.isFile() && !stats.isDirectory() && path !== devNull) {
    throw new Error(`${path} is a pipe, socket or device, not a regular file. Use bash, with a timeout.`);
  }
}

function readWhole(path: string): Buffer {
  if (statSync(path).size > FILE_LIMIT) {
    throw new Error(`${path} is over the limit of ${FILE_LIMIT / MEGABYTE} MB. Use bash to work on a part of it.`);
  }
  return readFileSync(path);
}

function writeRegularFile(path: string, content: string | Buffer): void {
  refuseSpecialFile(path);
  const target = statSync(path, { throwIfNoEntry: false });
  const isOwnOutput = [1, 2]
    .map((fd) => fstatSync(fd))
    .some(({ dev, ino }) => dev === target?.dev && ino === target.ino);
  if (isOwnOutput && path !== devNull) throw new Error(`${path} is the runner's own output`);
  writeFileSync(path, content);
}

/** Undefined for a negative number, which models send for "no limit". */
const asCount = (value: number | undefined): number | undefined =>
  value === undefined || value < 0 ? undefined : Math.floor(value);

export function safeRead(path: string, { pi, cwd, resizeImages }: ToolSettings): Execute<"Read"> {
  return async (id, input, signal, ...rest) => {
    const operations = {
      access: async (): Promise<void> => {
        accessSync(path, constants.R_OK);
        refuseSpecialFile(path);
      },
      detectImageMimeType: () => pi.imageTypeOf(path),
      readFile: async (): Promise<Buffer> => readWhole(path),
      createReadStream: () => utf8Chunks(path, signal),
    };
    const tool = pi.createReadToolDefinition(cwd, { autoResizeImages: resizeImages, operations });
    const range = { offset: asCount(input.offset), limit: asCount(input.limit) };
    const result = await tool.execute(id, { ...input, ...range }, signal, ...rest);
    const isEmpty = contentText(result.content, "") === "" && (range.offset ?? 1) <= 1;
    return isEmpty ? { ...result, content: [{ type: "text", text: "[The file is empty.]" }] } : result;
  };
}

export function safeWrite(path: string, { pi, cwd }: ToolSettings): Execute<"Write"> {
  const operations = {
    mkdir: async (): Promise<void> => void mkdirSync(dirname(path), { recursive: true }),
    writeFile: async (_path: string, content: string): Promise<void> => writeRegularFile(path, content),
  };
  return pi.createWriteToolDefinition(cwd, { operations }).execute;
}

export function safeEdit(path: string, { pi, cwd }: ToolSettings): Execute<"Edit"> {
  return async (id, input, ...rest) => {
    let excerpt!: Excerpt;
    const operations = {
      access: async (): Promise<void> => accessSync(path, constants.R_OK | constants.W_OK),
      readFile: async (): Promise<Buffer> => {
        refuseSpecialFile(path);
        const bytes = readWhole(path);
        if (!isUtf8(bytes)) {
          const kind = wideEncodingOf(bytes) ?? "not valid UTF-8";
          throw new Error(`${path} is ${kind}, and an edit would damage it. Use bash.`);
        }
        excerpt = excerptFor(pi, bytes, input.edits, input.path);
        return Buffer.from(excerpt.text);
      },
      writeFile: async (): Promise<void> =>
        writeRegularFile(path, excerpt.putBack(applyEditsExactly(pi, excerpt.text, input.edits))),
    };
    const result = await pi.createEditToolDefinition(cwd, { operations }).execute(id, input, ...rest);
    // The diff of an excerpt has the wrong line numbers.
    return excerpt.isWhole ? result : { ...result, details: { diff: "" } };
  };
}
