/** Settings and keys are read without pi's lock files, which fail on a read-only HOME and among many runs. */
import { join } from "node:path";
import { CONFIG_DIR_NAME, getAgentDir, getAuthPath } from "pi-dist/config.js";
import { AuthStorage, FileAuthStorageBackend } from "pi-dist/core/auth-storage.js";
import { InMemorySettingsStorage, SettingsManager } from "pi-dist/core/settings-manager.js";
import { readConfigFile } from "../config/config-file.ts";
import { warn } from "../output/streams.ts";
import { applyProxy, readSettings, type Settings } from "./settings.ts";

export const readUserSettings = (): Settings => readSettings(join(getAgentDir(), "settings.json"), "global");

/** What a run changes stays in memory, so that one trial cannot change the next. */
export function loadSettings(cwd: string, trustProject: boolean): SettingsManager {
  const storage = new InMemorySettingsStorage();
  const usersOwn = readUserSettings();
  applyProxy(usersOwn);
  storage.withLock("global", () => JSON.stringify(usersOwn));
  const projectFile = join(cwd, CONFIG_DIR_NAME, "settings.json");
  if (trustProject) storage.withLock("project", () => JSON.stringify(readSettings(projectFile, "project")));
  return SettingsManager.fromStorage(storage);
}

/** Writes, such as a refreshed OAuth token, still go through pi's locks. */
export function loadAuth(): AuthStorage {
  const locking = new FileAuthStorageBackend();
  const storage = AuthStorage.fromStorage({
    withLock(update) {
      const { result, next } = update(JSON.stringify(readConfigFile(getAuthPath()) ?? {}));
      return next === undefined ? result : locking.withLock(update);
    },
    withLockAsync: (update) => locking.withLockAsync(update),
  });
  const [error] = storage.drainErrors();
  if (error) throw error;
  for (const [provider, credential] of Object.entries(storage.getAll())) {
    const names = Object.keys((credential as { env?: object } | null)?.env ?? {});
    if (names.length > 0)
      warn(`env of ${provider} in ${getAuthPath()} is not used: set ${names.join(", ")} as variables`);
  }
  return storage;
}
