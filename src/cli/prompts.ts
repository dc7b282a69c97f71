import { isUtf8 } from "node:buffer";
import { createReadStream, existsSync, fstatSync, statSync } from "node:fs";
import type { Readable } from "node:stream";
import { isatty } from "node:tty";
import type { CommandLine, Prompt } from "../config/command-line.ts";
import type { Attachments } from "../engine/port.ts";
import { say, warn } from "../output/streams.ts";
import { UsageError } from "../util/errors.ts";
import { decodeText, MEGABYTE } from "../util/text.ts";

/** Eight million tokens of text, or a very large photograph. */
const INPUT_LIMIT = 32 * MEGABYTE;
const STDIN_NOTICE_MS = 1000;

const tooLarge = (source: string): UsageError =>
  new UsageError(
    `${source} is over the limit of ${INPUT_LIMIT / MEGABYTE} MB; put it in a file that the model can read in parts`,
  );

async function readText(stream: Readable, source: string): Promise<string> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of stream) {
    size += chunk.length;
    if (size > INPUT_LIMIT) throw tooLarge(source);
    chunks.push(chunk);
  }
  const bytes = Buffer.concat(chunks);
  const text = decodeText(bytes, source);
  if (!isUtf8(bytes)) warn(`${source} is not valid UTF-8; the model sees U+FFFD in place of the bad bytes`);
  return text;
}

async function readStdin(): Promise<string> {
  if (isatty(0) || fstatSync(0).isDirectory()) return "";
  const notice = setTimeout(say, STDIN_NOTICE_MS, "waiting for stdin to end; close it or pass --no-stdin");
  try {
    return (await readText(process.stdin, "stdin")).trim();
  } finally {
    clearTimeout(notice);
  }
}

async function readAttachment(argument: string, attachments: Attachments): Promise<Prompt> {
  const path = attachments.locate(argument);
  if (!existsSync(path)) throw new UsageError(`File not found: ${path}`);
  const stats = statSync(path);
  if (stats.isDirectory()) throw new UsageError(`${path} is a folder, not a file`);
  if (stats.size > INPUT_LIMIT) throw tooLarge(path);
  const image = stats.isFile() && (await attachments.readImage(path));
  if (image) return image;
  const text = await readText(createReadStream(path), path);
  return { text: text && `<file name="${path}">\n${text}\n</file>\n` };
}

/** As in pi, stdin, the files and the first message make the first prompt. None at all gives an empty list. */
export async function readPrompts(
  { messages, files, options }: CommandLine,
  attachments: Attachments,
): Promise<Prompt[]> {
  const parts: Prompt[] = [{ text: options.stdin ? await readStdin() : "" }];
  for (const file of files) parts.push(await readAttachment(file, attachments));
  const [firstMessage, ...laterMessages] = messages;
  const text = parts.map((part) => part.text).join("") + (firstMessage ?? "");
  if (text === "" && messages.length + files.length === 0) return [];
  if (Buffer.byteLength(text) > INPUT_LIMIT + MEGABYTE) throw tooLarge("The prompt");

  const images = parts.flatMap((part) => part.images ?? []);
  const words = `${parts[0]?.text}${firstMessage ?? ""}`;
  const source = { words, files: files.map(attachments.locate) };
  const prompts = [
    { text, images: images.length > 0 ? images : undefined, source },
    ...laterMessages.map((text) => ({ text })),
  ];
  if (prompts.some((prompt) => prompt.text.trim() === ""))
    throw new UsageError("The prompt is empty: give it some text");
  return prompts;
}
