/** This pi's settings, and the files that it would load as extensions and prompt templates. */
import { DefaultPackageManager, type ResolvedResource } from "mariozechner-dist/core/package-manager.js";
import { SettingsManager } from "mariozechner-dist/core/settings-manager.js";
import type { CommandLine } from "../../config/command-line.ts";
import { inAgentDir } from "../../config/paths.ts";
import { absolutePaths } from "../startup/services.ts";
import { readProjectSettings, readUserSettings, settingsInMemory } from "../startup/settings.ts";

/** project-trust.patch reads `projectTrusted`. */
export function loadSettings(cwd: string, projectTrusted: boolean): SettingsManager {
  const storage = settingsInMemory(readUserSettings(), projectTrusted ? readProjectSettings(cwd) : {});
  return Object.assign(SettingsManager.fromStorage(storage), { projectTrusted });
}

const pathsOf = (resources: ResolvedResource[]): string[] =>
  resources.flatMap(({ enabled, path }) => (enabled ? path : []));

export async function findResources(
  { flags, options }: CommandLine,
  cwd: string,
  trusted: boolean,
): Promise<{ extensions: string[]; templates: string[]; uninstalled: string[] }> {
  const manager = new DefaultPackageManager({
    cwd,
    agentDir: inAgentDir(),
    settingsManager: loadSettings(cwd, trusted),
  });
  const uninstalled: string[] = [];
  // This pi would install an npm package globally, so that is left to it only where it has been asked for.
  const configured = await manager.resolve(async (source) => {
    if (options.engine || !source.startsWith("npm:")) return "install";
    uninstalled.push(source);
    return "skip";
  });
  const sources = absolutePaths(flags.extension?.filter((source) => !source.startsWith("builtin:"))) ?? [];
  const named = await manager.resolveExtensionSources(sources, { temporary: true });
  return {
    uninstalled,
    extensions: pathsOf([...named.extensions, ...(flags["no-extensions"] ? [] : configured.extensions)]),
    templates: [
      ...(absolutePaths(flags["prompt-template"]) ?? []),
      ...pathsOf([...named.prompts, ...(flags["no-prompt-templates"] ? [] : configured.prompts)]),
    ],
  };
}
