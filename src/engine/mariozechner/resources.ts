/** The files that this pi would load as extensions and prompt templates. */
import { DefaultPackageManager, type ResolvedResource } from "mariozechner-dist/core/package-manager.js";
import type { CommandLine } from "../../config/command-line.ts";
import { inAgentDir } from "../../config/paths.ts";
import { absolutePaths } from "../services.ts";
import { loadSettings } from "./settings.ts";

const pathsOf = (resources: ResolvedResource[]): string[] =>
  resources.flatMap(({ enabled, path }) => (enabled ? path : []));

export async function findResources(
  { flags }: CommandLine,
  cwd: string,
  trusted: boolean,
): Promise<{ extensions: string[]; templates: string[] }> {
  const manager = new DefaultPackageManager({
    cwd,
    agentDir: inAgentDir(),
    settingsManager: loadSettings(cwd, trusted),
  });
  const configured = await manager.resolve();
  const sources = absolutePaths(flags.extension?.filter((source) => !source.startsWith("builtin:"))) ?? [];
  const named = await manager.resolveExtensionSources(sources, { temporary: true });
  return {
    extensions: pathsOf([...named.extensions, ...(flags["no-extensions"] ? [] : configured.extensions)]),
    templates: [
      ...(absolutePaths(flags["prompt-template"]) ?? []),
      ...pathsOf([...named.prompts, ...(flags["no-prompt-templates"] ? [] : configured.prompts)]),
    ],
  };
}
