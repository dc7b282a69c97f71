import { registerLazyBedrockProvider } from "@earendil-works/pi-ai/lazy-bedrock-provider";
import { registerLazyOAuthFlows } from "@earendil-works/pi-ai/lazy-oauth";
import type { LoadExtensionsResult } from "@earendil-works/pi-coding-agent";
import { createAgentSessionServices } from "earendil-dist/core/agent-session-services.js";
import { emitProjectTrustEvent } from "earendil-dist/core/extensions/runner.js";
import { SettingsManager } from "earendil-dist/core/settings-manager.js";
import type { CommandLine } from "../../config/command-line.ts";
import { keepSecret } from "../../keys/secrets.ts";
import { warn } from "../../output/streams.ts";
import type { ServiceSetup, Services } from "../pi.ts";
import { readProjectSettings, readUserSettings, type Settings, settingsInMemory } from "../startup/settings.ts";
import { approvalOf, projectFiles, trustedSettings, trustsProject, warnOfUntrusted } from "../startup/trust.ts";
import { builtInExtensions } from "./built-ins.ts";
import { createModelRuntime, modelsOf } from "./models.ts";

/** The variables win over the setting. */
export function applyProxy({ httpProxy }: Settings): void {
  const proxy = httpProxy?.trim();
  if (!proxy) return;
  keepSecret(new URL(proxy).password);
  process.env.HTTP_PROXY ??= proxy;
  process.env.HTTPS_PROXY ??= proxy;
}

/** The user's own extensions have the first say. */
async function resolveTrust(commandLine: CommandLine, cwd: string, extensions: LoadExtensionsResult): Promise<boolean> {
  const { createProjectTrustContext } = await import("earendil-dist/cli/project-trust.js");
  const mode = commandLine.flags.mode === "json" ? "json" : "print";
  const context = createProjectTrustContext({ cwd, mode, hasUI: false, settingsManager: SettingsManager.inMemory() });
  const { result, errors } = await emitProjectTrustEvent(extensions, { type: "project_trust", cwd }, context);
  for (const { extensionPath, error } of errors)
    warn(`project_trust in the extension ${extensionPath} failed: ${error}`);
  return result ? result.trusted === "yes" : trustsProject(commandLine, cwd);
}

export async function createServices({ commandLine, cwd, resources }: ServiceSetup): Promise<Services> {
  registerLazyBedrockProvider();
  registerLazyOAuthFlows();
  const user = readUserSettings();
  applyProxy(user);
  const isOpen = approvalOf(commandLine, cwd) === undefined && projectFiles(cwd).length > 0;
  const projectTrusted = !isOpen && trustsProject(commandLine, cwd);
  const storage = settingsInMemory(user, projectTrusted ? readProjectSettings(cwd) : {});
  const settingsManager = SettingsManager.fromStorage(storage, { projectTrusted });
  // Such requests would pass by the budgets and the totals.
  settingsManager.getCacheWarmingMode = () => "off";

  async function resolveProjectTrust({
    extensionsResult,
  }: {
    extensionsResult: LoadExtensionsResult;
  }): Promise<boolean> {
    const hasHandlers = extensionsResult.extensions.some(({ handlers }) => handlers.has("project_trust"));
    const trusted = hasHandlers
      ? await resolveTrust(commandLine, cwd, extensionsResult)
      : trustsProject(commandLine, cwd);
    if (trusted) storage.withLock("project", () => JSON.stringify(readProjectSettings(cwd)));
    else warnOfUntrusted(commandLine, cwd);
    return trusted;
  }

  const services = await createAgentSessionServices({
    cwd,
    settingsManager,
    modelRuntime: await createModelRuntime(),
    extensionFlagValues: commandLine.extensionFlags,
    resourceLoaderReloadOptions: isOpen ? { resolveProjectTrust } : undefined,
    resourceLoaderOptions: {
      ...resources,
      extensionFactories: await builtInExtensions(commandLine, cwd, [user, trustedSettings(commandLine, cwd)]),
    },
  });
  // pi goes on without the file, which can send a task to another server than the one it names.
  const modelsError = services.modelRuntime.getError();
  if (modelsError) throw new Error(modelsError);
  for (const { path, warning } of services.resourceLoader.getExtensions().warnings ?? []) warn(`${path}: ${warning}`);
  return { ...services, models: modelsOf(services.modelRuntime) };
}
