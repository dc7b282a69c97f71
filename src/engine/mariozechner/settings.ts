import { SettingsManager } from "mariozechner-dist/core/settings-manager.js";
import { readProjectSettings, readUserSettings, settingsInMemory } from "../startup/settings.ts";

/** project-trust.patch reads `projectTrusted`. */
export function loadSettings(cwd: string, projectTrusted: boolean): SettingsManager {
  const storage = settingsInMemory(readUserSettings(), projectTrusted ? readProjectSettings(cwd) : {});
  return Object.assign(SettingsManager.fromStorage(storage), { projectTrusted });
}
