/**
 * pi's file tools over operations that cannot hang, and that a stop cannot interrupt halfway through a write. They act
 * on the path that they are given here, since pi respells the one that the model wrote.
 */
import { isUtf8 } from "node:buffer";
import { accessSync, constants, fstatSync, readFileSync, statSync } from "node:fs";
import { devNull } from "node:os";
import { StringDecoder } from "node:string_decoder";
import { contentText } from "../shapes/content.ts";
import type { PiTools, ToolSettings } from "../shapes/types.ts";
import { messageOf } from "../util/errors.ts";
import { utf8Chunks, wideEncodingOf } from "../util/file-lines.ts";
import { MEGABYTE } from "../util/text.ts";
import { applyEditsExactly, type Edit, type Excerpt, excerptFor, matchesExactlyOnce } from "./exact-edit.ts";
import { writeOrLeave } from "./write-file.ts";

type Execute<Name extends "Read" | "Write" | "Edit"> = ReturnType<PiTools[`create${Name}ToolDefinition`]>["execute"];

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
  writeOrLeave(path, typeof content === "string" ? Buffer.from(content) : content, target);
}

/** Of all that is not NUL. Compressed data has a tenth. */
const MOST_CONTROLS_IN_TEXT = 0.02;
const BINARY_KINDS: [start: RegExp, kind: string, way: string][] = [
  [/^PK\p{Cc}{2}/u, "a ZIP archive, as .xlsx, .docx and .jar files are", "`unzip -l`, or a library for its format"],
  [/^%PDF-/, "a PDF document", "`pdftotext`, or a PDF library"],
  [/^SQLite format 3\0/, "an SQLite database", "`sqlite3`"],
  [/^\x7fELF/, "an ELF program or library", "`readelf`, `objdump` or `strings`"],
  [/^\p{Cc}\x8b/u, "gzip data", "`zcat`"],
  [/^.{257}ustar/s, "a tar archive", "`tar -tf`"],
];

/** Text may hold NULs, as a log with a hole does, or be in an old encoding. It has few other control characters. */
function refuseBinary(path: string, start: Buffer): void {
  if (!start.includes(0) && !new StringDecoder().write(start).includes("\uFFFD")) return;
  const text = start.toString("latin1");
  const known = BINARY_KINDS.find(([signature]) => signature.test(text));
  const filled = start.filter((byte) => byte !== 0);
  const controls = filled.filter((byte) => byte < 7 || (byte > 13 && byte < 32 && byte !== 27));
  if (!(known && start.includes(0)) && controls.length < MOST_CONTROLS_IN_TEXT * filled.length) return;
  const [, kind = "binary data", way = "`file`, `strings` or `od -c | head`"] = known ?? [];
  throw new Error(`${path} is not text. It is ${kind}, and has ${statSync(path).size} bytes. Use bash, with ${way}.`);
}

async function* textChunks(path: string, signal: AbortSignal | undefined): AsyncGenerator<Buffer> {
  let count = 0;
  for await (const chunk of utf8Chunks(path, signal)) {
    if (count++ === 0) refuseBinary(path, chunk);
    yield chunk;
  }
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
      createReadStream: () => textChunks(path, signal),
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
    // The write makes the folders, so that it can remove them if it fails.
    mkdir: async (): Promise<void> => {},
    writeFile: async (_path: string, content: string): Promise<void> => writeRegularFile(path, content),
  };
  return pi.createWriteToolDefinition(cwd, { operations }).execute;
}

const NOT_UNIQUE = /^Found \d+ occurrences of (?:edits\[(\d+)\])?/;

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
        writeRegularFile(path, excerpt.putBack(applyEditsExactly(pi, excerpt.text, input.edits, input.path))),
    };
    const tool = pi.createEditToolDefinition(cwd, { operations });
    const result = await tool.execute(id, input, ...rest).catch(async (error: unknown) => {
      const [refusal, index = 0] = NOT_UNIQUE.exec(messageOf(error)) ?? [];
      if (!refusal || !matchesExactlyOnce(pi, excerpt.text, input.edits[Number(index)] as Edit)) throw error;
      // pi counts loose matches beside an exact one. As one edit of the whole text, it takes the change.
      const oldText = excerpt.text.replace(/^\uFEFF/, "");
      const edits = [{ oldText, newText: applyEditsExactly(pi, oldText, input.edits, input.path) }];
      const whole = await tool.execute(id, { ...input, edits }, ...rest);
      const text = contentText(whole.content).replace("1 block", `${input.edits.length} block`);
      return { ...whole, content: [{ type: "text" as const, text }] };
    });
    // The diff of an excerpt has the wrong line numbers.
    return excerpt.isWhole ? result : { ...result, details: { diff: "" } };
  };
}
