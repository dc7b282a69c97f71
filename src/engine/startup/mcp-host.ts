/** What MCP needs to know of pi's configuration. */
import type { CommandLine } from "../../config/command-line.ts";
import type { ImageContent, McpHost } from "../../shapes/types.ts";
import type { Pi, Services } from "../pi.ts";
import { approvalOf } from "./trust.ts";

/** To the newer pi MCP is the extension `builtin:mcp`, which gives way to one that has an `/mcp` command of its own. */
function isSwitchedOff({ flags, options }: CommandLine, services: Services): boolean {
  const isLeftOut = flags["no-extensions"] || services.settingsManager.getExtensionPaths().includes("-builtin:mcp");
  return (
    !options.mcp ||
    Boolean(flags["no-tools"]) ||
    (isLeftOut && !flags.extension?.includes("builtin:mcp")) ||
    services.resourceLoader.getExtensions().extensions.some(({ commands }) => commands.has("mcp"))
  );
}

export function mcpHost(pi: Pi, commandLine: CommandLine, services: Services): McpHost {
  const { agentDir, cwd, settingsManager } = services;
  async function fitImage(image: ImageContent, model: object | undefined): Promise<ImageContent | null> {
    if (!settingsManager.getImageAutoResize()) return image;
    const resized = await pi.resizeImage(image, model);
    return resized && { type: "image", data: resized.data, mimeType: resized.mimeType };
  }
  const approve = approvalOf(commandLine, cwd);
  return { agentDir, cwd, approve, isOn: !isSwitchedOff(commandLine, services), fitImage };
}
