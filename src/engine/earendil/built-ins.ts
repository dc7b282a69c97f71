/** pi's own extensions. They do nothing until something asks for them, so they are loaded only where something may. */
import { existsSync } from "node:fs";
import type { InlineExtension } from "@earendil-works/pi-coding-agent";
import type { CommandLine } from "../../config/command-line.ts";
import { readConfigFile } from "../../config/config-file.ts";
import { inAgentDir, inProjectDir } from "../../config/paths.ts";
import type { Settings } from "../startup/settings.ts";

const LLAMA = "llama.cpp";

/** pi's MCP is not among them: the runner has its own. */
export async function builtInExtensions(
  { flags }: CommandLine,
  cwd: string,
  settings: Settings[],
): Promise<InlineExtension[]> {
  const hasExtensions =
    flags.extension ||
    [inAgentDir("extensions"), inProjectDir(cwd, "extensions")].some((folder) => existsSync(folder)) ||
    settings.some(({ extensions, packages }) => extensions ?? packages);
  const choosesTools = flags.tools || settings.some(({ defaultTools }) => defaultTools);
  const hasLlama =
    process.env.LLAMA_BASE_URL ||
    flags.extension?.includes(`builtin:${LLAMA}`) ||
    LLAMA in (readConfigFile(inAgentDir("auth.json")) ?? {});

  const extensions: InlineExtension[] = [];
  if (hasLlama) {
    extensions.push({
      name: LLAMA,
      builtin: true,
      factory: (await import("earendil-dist/extensions/llama/index.js")).default,
    });
  }
  if (hasExtensions || choosesTools) {
    const tools = {
      codemode: await import("earendil-dist/extensions/codemode/index.js"),
      "tool-search": await import("earendil-dist/extensions/tool-search/index.js"),
    };
    for (const [name, { default: factory }] of Object.entries(tools)) {
      extensions.push({ name, factory, builtin: true, replaceable: true });
    }
  }
  return extensions;
}
