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
  cacheWarming?: string;
  codemode?: object;
  compaction?: { modelOverrides?: object; reserveTokens?: unknown; keepRecentTokens?: unknown };
  httpIdleTimeoutMs?: unknown;
  packages?: (string | { source: string; autoload?: boolean })[];
  retry?: {
    enabled?: boolean;
    maxRetries?: number;
    maxAgentDelayMs?: number;
    provider?: { maxRetries?: number; maxRetryDelayMs?: number };
  };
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

function warnOfWrongTypes(settings: Settings, path: string): void {
  const at = (name: string): unknown => name.split(".").reduce((value, key) => Object(value)[key], settings);
  for (const name of SWITCHES) {
    if (typeof (at(name) ?? true) !== "boolean") warn(`${name} in ${path} should be true or false, without quotes`);
  }
  for (const name of NUMBERS) if (Number.isNaN(Number(at(name) ?? 0))) warn(`${name} in ${path} should be a number`);
}

/** Each setting with its value, which is undefined where it asks for nothing that is missing here. */
function unusedIn(settings: Settings, scope: Scope): [name: string, value: unknown, why: string][] {
  const { cacheWarming, compaction, retry } = settings;
  const useCeiling = "use --compact-at-tokens or --compact-threshold";
  const inProject: Settings = scope === "project" ? settings : {};
  return [
    ["cacheWarming", cacheWarming === "off" ? undefined : cacheWarming, "no request is sent to keep a cache warm"],
    ["compaction.modelOverrides", compaction?.modelOverrides, useCeiling],
    ["compaction.reserveTokens", compaction?.reserveTokens, useCeiling],
    ["compaction.keepRecentTokens", compaction?.keepRecentTokens, "what a compaction keeps scales with the window"],
    ["httpIdleTimeoutMs", settings.httpIdleTimeoutMs, "use --stall-timeout"],
    ["retry.maxAgentDelayMs", retry?.maxAgentDelayMs, "waits level off at 15 times retry.baseDelayMs"],
    ["retry.provider.maxRetries", retry?.provider?.maxRetries || undefined, "use retry.maxRetries or --retry-budget"],
    ["httpProxy", inProject.httpProxy, "move it to the agent folder's settings.json"],
    ["defaultProjectTrust", inProject.defaultProjectTrust, "move it to the agent folder's settings.json"],
  ];
}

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
  for (const [name, value, why] of unusedIn(settings, scope)) {
    if (value != null) warn(`${name} in ${path} is not used: ${why}`);
  }
  warnOfWrongTypes(settings, path);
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
