/** Reads settings.json for either pi, and names what is wrong in it or goes unused. */
import { readConfigFile } from "../../config/config-file.ts";
import { expandHome, inAgentDir, inProjectDir } from "../../config/paths.ts";
import { warn } from "../../output/streams.ts";

export interface Settings {
  defaultProvider?: string;
  defaultModel?: string;
  enabledModels?: string[];
  sessionDir?: string;
  extensions?: string[];
  prompts?: string[];
  defaultTools?: string[];
  defaultProjectTrust?: "ask" | "always" | "never";
  httpProxy?: string;
  shellPath?: string;
  shellCommandPrefix?: string;
  codemode?: object;
  packages?: (string | { source: string; autoload?: boolean })[];
  retry?: { enabled?: boolean; maxRetries?: number; provider?: { maxRetryDelayMs?: number } };
}

type Scope = "global" | "project";

const isProxyUrl = (value: unknown): boolean =>
  typeof value === "string" &&
  (value.trim() === "" || (/^\s*(https?|socks5?):\/\//i.test(value) && URL.canParse(value)));

const FORMS: [name: keyof Settings, expected: string, isValid: (value: unknown) => boolean][] = [
  [
    "defaultTools",
    'a list of names, such as ["+grep"]',
    (value) => Array.isArray(value) && value.every((entry) => typeof entry === "string"),
  ],
  ["defaultProjectTrust", '"ask", "always" or "never"', (value) => /^(ask|always|never)$/.test(String(value))],
  ["httpProxy", "a URL, such as http://proxy:3128", isProxyUrl],
];

/** pi takes these unchecked, so that "false" in quotes switches a thing on. */
const SWITCHES = [
  "compaction.enabled",
  "retry.enabled",
  "images.autoResize",
  "images.blockImages",
  "enableSkillCommands",
];
const NUMBERS = ["retry.maxRetries", "retry.baseDelayMs", "retry.provider.timeoutMs", "retry.provider.maxRetryDelayMs"];

/** By a name such as "retry.enabled". */
export const settingAt = (settings: Settings, name: string): unknown =>
  name.split(".").reduce((value, key) => Object(value)[key], settings);

const USE_CEILING = "use --compact-at-tokens or --compact-threshold";
const ONLY_GLOBAL = ["httpProxy", "defaultProjectTrust"];

/** Why each is not used, with the one value that asks for nothing that is missing here. */
const UNUSED: [name: string, why: string, harmless?: unknown][] = [
  ["cacheWarming", "no request is sent to keep a cache warm", "off"],
  ["compaction.modelOverrides", USE_CEILING],
  ["compaction.reserveTokens", USE_CEILING],
  ["compaction.keepRecentTokens", "what a compaction keeps scales with the window"],
  ["httpIdleTimeoutMs", "use --stall-timeout"],
  ["retry.maxAgentDelayMs", "waits level off at 15 times retry.baseDelayMs"],
  ["retry.provider.maxRetries", "use retry.maxRetries or --retry-budget", 0],
];

/** null is how programs write "unset", and pi takes it for a value. */
const withoutNulls = (settings: object): object =>
  JSON.parse(JSON.stringify(settings), (_key, value) =>
    Array.isArray(value) ? value.filter((item) => item !== undefined) : (value ?? undefined),
  );

/** Other keys pass without a word, since extensions keep their own settings in this file. */
function readSettings(path: string, scope: Scope): Settings {
  const settings: Settings = withoutNulls(readConfigFile(path) ?? {});
  for (const [name, expected, isValid] of FORMS) {
    if (settings[name] != null && !isValid(settings[name])) throw new Error(`${name} in ${path} must be ${expected}`);
  }
  const at = (name: string): unknown => settingAt(settings, name);
  for (const [name, why, harmless] of UNUSED) {
    if ((at(name) ?? harmless) !== harmless) warn(`${name} in ${path} is not used: ${why}`);
  }
  for (const name of scope === "project" ? ONLY_GLOBAL : []) {
    if (at(name) !== undefined) warn(`${name} in ${path} is not used: move it to the agent folder's settings.json`);
  }
  for (const name of SWITCHES) {
    if (typeof (at(name) ?? true) !== "boolean") warn(`${name} in ${path} should be true or false, without quotes`);
  }
  for (const name of NUMBERS) if (Number.isNaN(Number(at(name) ?? 0))) warn(`${name} in ${path} should be a number`);
  if (typeof settings.shellPath === "string") settings.shellPath = expandHome(settings.shellPath);
  return settings;
}

export const readUserSettings = (): Settings => readSettings(inAgentDir("settings.json"), "global");

export const readProjectSettings = (cwd: string): Settings =>
  readSettings(inProjectDir(cwd, "settings.json"), "project");

/**
 * For pi's settings manager. pi's own takes lock files, which fail on a read-only HOME and among many runs. What a run
 * changes stays in memory, so that one trial cannot change the next.
 */
export function settingsInMemory(user: Settings, project: Settings) {
  const texts = { global: JSON.stringify(user), project: JSON.stringify(project) };
  return {
    withLock(scope: Scope, update: (current: string | undefined) => string | undefined): void {
      texts[scope] = update(texts[scope]) ?? texts[scope];
    },
  };
}
