/** What the model sees of a tool's result: text of a bounded size, images that providers take, and paths to the rest. */

import type { CallToolResult, ContentBlock } from "@modelcontextprotocol/client";
import { writeScratchFile } from "../keys/files.ts";
import { newLogPath } from "../output/command-log.ts";
import { contentText } from "../shapes/content.ts";
import type { ImageContent, TextContent } from "../shapes/types.ts";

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
export async function toToolResult(result: CallToolResult, fitImage: FitImage): Promise<ToolResult> {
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
