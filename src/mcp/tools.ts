/** Turns a server's tools into pi's, under the newer pi's names, and their results into what a model can take. */

import { createHash } from "node:crypto";
import type { CallToolResult, ContentBlock, Progress, Tool } from "@modelcontextprotocol/client";
import { writeScratchFile } from "../keys/files.ts";
import { newLogPath } from "../output/command-log.ts";
import { warn } from "../output/streams.ts";
import { checkedSchemas } from "../shapes/checked-schemas.ts";
import { contentText } from "../shapes/content.ts";
import type { ImageContent, McpHost, TextContent, ToolDefinition } from "../shapes/types.ts";
import { attempt } from "../util/attempt.ts";
import { isObject } from "./config.ts";
import type { Server } from "./server.ts";

type FitImage = (image: ImageContent) => Promise<ImageContent | null>;

type Part = TextContent | ImageContent;

export interface ToolResult {
  content: Part[];
  fullOutputPath?: string;
}

/** The same as the newer pi's. */
const TEXT_LIMIT_BYTES = 20 * 1024;
/** Anthropic lowers its limit on the size of images for a request that has more. */
const MOST_IMAGES = 20;
const IMAGE_TYPE = /^image\/(png|jpeg|gif|webp)$/;
const TEXT_TYPE = /^text\/|[/+](json|xml)\s*(;|$)/i;

const text = (words: string): TextContent => ({ type: "text", text: words });

function save(bytes: Buffer, mimeType: string): string | undefined {
  const extension = mimeType === "text/plain" ? "txt" : (/\/(\w{1,8})\b/.exec(mimeType)?.[1] ?? "bin");
  const path = newLogPath("mcp")?.replace(/log$/, extension);
  try {
    if (path) writeScratchFile(path, bytes);
    return path;
  } catch {
    return undefined;
  }
}

async function fromBase64(data: string, mimeType: string, fitImage: FitImage): Promise<Part> {
  const image = IMAGE_TYPE.test(mimeType) && data ? await fitImage({ type: "image", data, mimeType }) : null;
  if (image) return image;
  const bytes = Buffer.from(data, "base64");
  if (TEXT_TYPE.test(mimeType)) return text(bytes.toString());
  const path = save(bytes, mimeType);
  return text(`[${bytes.length} bytes of ${mimeType}, ${path ? `saved in ${path}` : "which could not be saved"}]`);
}

async function toPart(block: ContentBlock, fitImage: FitImage): Promise<Part> {
  switch (block.type) {
    case "text":
      return text(block.text);
    case "image":
    case "audio":
      return fromBase64(block.data, block.mimeType, fitImage);
    case "resource_link":
      return text(
        `[Link to ${block.uri}: ${[block.title ?? block.name, block.description].filter(Boolean).join(". ")}]`,
      );
    case "resource": {
      const { resource } = block;
      return "text" in resource
        ? text(resource.text)
        : fromBase64(resource.blob, resource.mimeType ?? "data", fitImage);
    }
  }
}

/** Keeps the start and the end of a long text. */
function bounded(parts: Part[]): ToolResult {
  const bytes = Buffer.from(contentText(parts));
  if (bytes.length <= TEXT_LIMIT_BYTES) return { content: parts };
  const fullOutputPath = save(bytes, "text/plain");
  const half = TEXT_LIMIT_BYTES / 2;
  // A cut through a character leaves replacement characters.
  const start = bytes.toString("utf8", 0, half).replace(/\uFFFD$/, "");
  const end = bytes.toString("utf8", bytes.length - half).replace(/^\uFFFD{1,3}/, "");
  const where = fullOutputPath ? `. The whole text is in ${fullOutputPath}` : "";
  const shortened = `${start}\n[${bytes.length - TEXT_LIMIT_BYTES} bytes are left out here${where}]\n${end}`;
  return { content: [text(shortened), ...parts.filter(({ type }) => type === "image")], fullOutputPath };
}

/** Throws the text of an error result, which is how a tool tells pi that it failed. */
async function toToolResult(result: CallToolResult, fitImage: FitImage): Promise<ToolResult> {
  let imagesLeft = result.isError ? 0 : MOST_IMAGES;
  const fitWhileThereIsRoom: FitImage = async (image) => (imagesLeft-- > 0 ? fitImage(image) : null);
  const parts: Part[] = [];
  for (const block of result.content) parts.push(await toPart(block, fitWhileThereIsRoom));
  // Some providers refuse an empty text, and others an empty result.
  const filled = parts.filter((part) => part.type === "image" || part.text.trim());
  if (filled.length === 0) filled.push(text(JSON.stringify(result.structuredContent, null, 2) ?? "(no output)"));
  const shown = bounded(filled);
  if (result.isError) throw new Error(contentText(shown.content));
  return shown;
}

/** The providers' limit. */
const LONGEST_NAME = 64;
const HASH_LENGTH = 8;
/** Anthropic refuses every request while one tool has a parameter of another name. */
const PARAMETER_NAME = /^[\w.-]{1,64}$/;
/** Keywords of a schema that hold data, not schemas. */
const LITERALS = ["const", "enum", "default", "examples"];

/** Tools whose names are too long, or the same once made safe, end in a hash. `taken` holds other servers' names. */
export function toolNames(server: string, tools: string[], taken: ReadonlySet<string>): string[] {
  const plainNames = tools.map((tool) => `mcp__${server}__${tool}`.replace(/\W/g, "_"));
  const uses = new Map<string, number>();
  for (const name of plainNames) uses.set(name, (uses.get(name) ?? 0) + 1);
  return plainNames.map((name, index) => {
    if (name.length <= LONGEST_NAME && uses.get(name) === 1 && !taken.has(name)) return name;
    const hash = createHash("sha256").update(`${server}\0${tools[index]}`).digest("hex");
    return `${name.slice(0, LONGEST_NAME - HASH_LENGTH - 1)}_${hash.slice(0, HASH_LENGTH)}`;
  });
}

function parameterNames(schema: unknown): string[] {
  if (typeof schema !== "object" || schema === null) return [];
  return Object.entries(schema).flatMap(([keyword, value]) => {
    if (LITERALS.includes(keyword)) return [];
    if (keyword !== "properties" || !isObject(value)) return parameterNames(value);
    return [...Object.keys(value), ...Object.values(value).flatMap(parameterNames)];
  });
}

/** Why offering this tool could cost the run every request. */
function faultOf({ inputSchema }: Tool): string | undefined {
  if ((inputSchema?.type ?? "object") !== "object") return "its parameters are not an object";
  const name = parameterNames(inputSchema).find((candidate) => !PARAMETER_NAME.test(candidate));
  return name === undefined ? undefined : `some providers refuse a parameter named ${JSON.stringify(name)}`;
}

const compiles = (pattern: string): boolean => attempt(() => new RegExp(pattern, "u")) !== undefined;

/** A copy without some of the keywords whose value is a text. The keys of `properties` are names, not keywords. */
function without<Schema>(
  schema: Schema,
  isLeftOut: (keyword: string, text: string) => boolean,
  ofNames = false,
): Schema {
  if (Array.isArray(schema)) return schema.map((item) => without(item, isLeftOut)) as Schema;
  if (!isObject(schema)) return schema;
  const kept = Object.entries(schema).flatMap(([key, value]) => {
    if (ofNames) return [[key, without(value, isLeftOut)]];
    if (typeof value === "string" && isLeftOut(key, value)) return [];
    return [[key, LITERALS.includes(key) ? value : without(value, isLeftOut, key === "properties")]];
  });
  return Object.fromEntries(kept);
}

function parametersOf({ inputSchema }: Tool): ToolDefinition["parameters"] {
  // Some providers refuse an object without `properties`.
  const schema = { ...inputSchema, type: "object", properties: inputSchema?.properties ?? {} };
  // pi would fail every call over a pattern in another language's syntax, so those are left to the server.
  const offered = without(schema, (keyword, text) => keyword === "pattern" && !compiles(text));
  // So is `format`, which is only a hint unless the server takes it for more.
  checkedSchemas.set(
    offered,
    without(offered, (keyword) => keyword === "format"),
  );
  return offered;
}

const progressText = ({ message, progress, total }: Progress): string =>
  message ?? `${progress}${total === undefined ? "" : ` of ${total}`} done`;

function define(name: string, tool: Tool, server: Server, fitImage: McpHost["fitImage"]): ToolDefinition {
  const details = { server: server.config.name, tool: tool.name };
  const label = `${details.server}/${tool.name}`;
  const description = [tool.description, tool.title].find((text) => typeof text === "string" && text.trim());
  return {
    name,
    label,
    description: description?.trim() ?? label,
    parameters: parametersOf(tool),
    async execute(_id, args, signal, onUpdate, { model }) {
      const onprogress = (progress: Progress): void =>
        onUpdate?.({ content: [{ type: "text", text: progressText(progress) }], details });
      const result = await server.call(tool, args as Record<string, unknown>, { signal, onprogress });
      const { content, fullOutputPath } = await toToolResult(result, (image) => fitImage(image, model));
      return { content, details: { ...details, fullOutputPath } };
    },
  };
}

export const namesOf = (tools: { name: string }[]): string[] => tools.map(({ name }) => name);

export function defineTools(
  server: Server,
  tools: Tool[],
  taken: ReadonlySet<string>,
  fitImage: McpHost["fitImage"],
): ToolDefinition[] {
  const names = toolNames(server.config.name, namesOf(tools), taken);
  return tools.flatMap((tool, index) => {
    const fault = faultOf(tool);
    if (fault) warn(`the MCP tool ${names[index]} is not offered: ${fault}`);
    return fault ? [] : define(names[index] as string, tool, server, fitImage);
  });
}
