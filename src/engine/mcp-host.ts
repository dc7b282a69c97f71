/** What MCP needs to know of pi's configuration. */
import type { ImageContent } from "@mariozechner/pi-ai";
import type { AgentSessionServices } from "@mariozechner/pi-coding-agent";
import { type ImageResizeOptions, resizeImage } from "pi-dist/utils/image-resize.js";
import type { CommandLine } from "../config/command-line.ts";
import type { McpHost } from "../shapes/types.ts";

type ModelWithLimits = { inputLimits?: { images?: { resize?: ImageResizeOptions } } };

/** To pi 1.10.0 MCP is the extension `builtin:mcp`, which gives way to one that has an `/mcp` command of its own. */
function isSwitchedOff({ flags, options }: CommandLine, services: AgentSessionServices): boolean {
  const isLeftOut = flags["no-extensions"] || services.settingsManager.getExtensionPaths().includes("-builtin:mcp");
  return (
    !options.mcp ||
    Boolean(flags["no-tools"]) ||
    (isLeftOut && !flags.extension?.includes("builtin:mcp")) ||
    services.resourceLoader.getExtensions().extensions.some(({ commands }) => commands.has("mcp"))
  );
}

/** Undefined where the run uses no MCP servers, whatever is configured. */
export function mcpHost(commandLine: CommandLine, services: AgentSessionServices): McpHost | undefined {
  if (isSwitchedOff(commandLine, services)) return undefined;
  const { agentDir, cwd, settingsManager } = services;
  async function fitImage(image: ImageContent, model: ModelWithLimits | undefined): Promise<ImageContent | null> {
    if (!settingsManager.getImageAutoResize()) return image;
    const resized = await resizeImage(image, model?.inputLimits?.images?.resize);
    return resized && { type: "image", data: resized.data, mimeType: resized.mimeType };
  }
  const approve = commandLine.given.has("approve") ? commandLine.options.approve : undefined;
  return { agentDir, cwd, approve, fitImage };
}
