/** The settings that pi gained after 0.73.1, and those that we do not use. Its terminal's need nothing here. */
import type { SettingsManager } from "@mariozechner/pi-coding-agent";
import { expandTildePath } from "pi-dist/config.js";
import { readConfigFile } from "../config/config-file.ts";
import { keepSecret } from "../output/secrets.ts";
import { warn } from "../output/streams.ts";

export interface Settings {
  defaultTools?: string[];
  defaultProjectTrust?: "ask" | "always" | "never";
  httpProxy?: string;
  shellPath?: string;
  cacheWarming?: string;
  codemode?: object;
  compaction?: { modelOverrides?: object; reserveTokens?: unknown; keepRecentTokens?: unknown };
  httpIdleTimeoutMs?: unknown;
  modelThinkingLevels?: object;
  packages?: { autoload?: boolean }[];
  retry?: { maxAgentDelayMs?: number; provider?: { maxRetries?: number } };
  websocketConnectTimeoutMs?: unknown;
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
  const { cacheWarming, compaction, packages, retry } = settings;
  const useCeiling = "use --compact-at-tokens or --compact-threshold";
  const inProject: Settings = scope === "project" ? settings : {};
  const notAutoloaded = [packages].flat().find((entry) => entry?.autoload === false);
  return [
    ["cacheWarming", cacheWarming === "off" ? undefined : cacheWarming, "no request is sent to keep a cache warm"],
    ["codemode", settings.codemode, "there is no code mode"],
    ["compaction.modelOverrides", compaction?.modelOverrides, useCeiling],
    ["compaction.reserveTokens", compaction?.reserveTokens, useCeiling],
    ["compaction.keepRecentTokens", compaction?.keepRecentTokens, "what a compaction keeps scales with the window"],
    ["modelThinkingLevels", settings.modelThinkingLevels, "use --thinking or defaultThinkingLevel"],
    ["httpIdleTimeoutMs", settings.httpIdleTimeoutMs, "use --stall-timeout"],
    ["websocketConnectTimeoutMs", settings.websocketConnectTimeoutMs, "use --stall-timeout"],
    ["retry.maxAgentDelayMs", retry?.maxAgentDelayMs, "waits level off at 15 times retry.baseDelayMs"],
    ["retry.provider.maxRetries", retry?.provider?.maxRetries || undefined, "use retry.maxRetries or --retry-budget"],
    ["autoload", notAutoloaded, 'a package loads every kind of resource that it does not filter, as "skills": [] does'],
    ["httpProxy", inProject.httpProxy, "it counts only in the agent folder"],
    ["defaultProjectTrust", inProject.defaultProjectTrust, "it counts only in the agent folder"],
  ];
}

/** Other keys pass without a word, since extensions keep their own settings in this file. */
export function readSettings(path: string, scope: Scope): Settings {
  const settings: Settings = readConfigFile(path) ?? {};
  for (const [name, expected, isValid] of FORMS) {
    if (settings[name] != null && !isValid(settings[name])) throw new Error(`${name} in ${path} must be ${expected}`);
  }
  for (const [name, value, why] of unusedIn(settings, scope)) {
    if (value != null) warn(`${name} in ${path} is not used: ${why}`);
  }
  warnOfWrongTypes(settings, path);
  if (typeof settings.shellPath === "string") settings.shellPath = expandTildePath(settings.shellPath);
  return settings;
}

/** The variables win over the setting. */
export function applyProxy({ httpProxy }: Settings): void {
  const proxy = httpProxy?.trim();
  if (!proxy) return;
  keepSecret(new URL(proxy).password);
  process.env.HTTP_PROXY ??= proxy;
  process.env.HTTPS_PROXY ??= proxy;
}

export const defaultToolLists = (manager: SettingsManager): string[][] =>
  [manager.getGlobalSettings(), manager.getProjectSettings()]
    .map((settings) => (settings as Settings).defaultTools)
    .filter((list) => list != null);

/** The project's settings over the user's, as an extension reads them. */
export const mergeSettings = (manager: SettingsManager): object =>
  structuredClone((manager as unknown as { settings: object }).settings);
