/** The rule that chooses a run's engine. */
import { type CommandLine, commaList } from "../../config/command-line.ts";
import { NEWER_PI, OLDER_PI } from "../../config/engines.ts";
import { say, warn } from "../../output/streams.ts";
import { readSessionFacts } from "../../session/facts.ts";
import { workFolderOf } from "../sessions/open-session.ts";
import { placeOf, sourceSession } from "../sessions/session-place.ts";
import { START_FOLDER } from "../startup/services.ts";
import { readUserSettings, type Settings, settingAt } from "../startup/settings.ts";
import { trustedSettings } from "../startup/trust.ts";
import { newerModel } from "./newer-model.ts";
import { newerModelsFileKeys } from "./newer-models-file.ts";
import { newerResources } from "./newer-resources.ts";
import { ONLY_NEWER } from "./only-newer.ts";

/** Something that only the newer pi has. The older cannot run with an `essential` one, and goes without any other. */
interface Need {
  what: string;
  essential: boolean;
}

const needs = (essential: boolean, ...found: (string | false | undefined)[]): Need[] =>
  found.flatMap((what) => (what ? { what, essential } : []));

const newerFlags = ({ flags }: CommandLine): Need[] =>
  needs(
    true,
    ...ONLY_NEWER.flags.map((name) => flags[name] !== undefined && `--${name}`),
    commaList(flags.tools)?.some((entry) => /^[+-]|\*/.test(entry)) && "a pattern, +name or -name in --tools",
    (flags.thinking === "max" || /:max(,|$)/.test(`${flags.model},${flags.models}`)) && "the thinking level max",
    ...(flags.extension ?? []).map((source) => /^builtin:(?!mcp$)/.test(source) && `the extension ${source}`),
  );

function newerSettings(settings: Settings): Need[] {
  const written = (name: string): string | false => (settingAt(settings, name) ?? "") !== "" && `the setting ${name}`;
  const isMax = settingAt(settings, "defaultThinkingLevel") === "max";
  return [
    ...needs(true, ...ONLY_NEWER.essentialSettings.map(written), isMax && "the thinking level max"),
    ...needs(false, ...ONLY_NEWER.settings.map(written)),
  ];
}

/**
 * `--engine` decides, then the engine of a resumed session. Otherwise a run takes the older pi, unless it uses something
 * that only the newer has.
 */
export async function chooseEngine(commandLine: CommandLine, tell: (line: string) => void = say): Promise<string> {
  const { flags, options } = commandLine;
  const source = sourceSession(flags, placeOf(commandLine, START_FOLDER));
  const inModelsFile = newerModelsFileKeys();
  if (options.engine === NEWER_PI) return NEWER_PI;

  const session = source === undefined ? undefined : readSessionFacts(source);
  const cwd = workFolderOf(flags, source, START_FOLDER);
  const [user, project] = [readUserSettings(), trustedSettings(commandLine, cwd)];
  const resources = await newerResources(commandLine, cwd, user, project);
  const found = [
    ...needs(true, session?.isNewer && `the session ${source}`),
    ...newerFlags(commandLine),
    ...needs(false, newerModel(commandLine, { ...user, ...project }, session?.model), ...inModelsFile),
    ...[user, project].flatMap(newerSettings),
    ...needs(true, ...resources.packages),
    ...needs(false, ...resources.files),
  ];
  const [first] = found;
  if (!first) return OLDER_PI;
  if (!options.engine && (session?.isNewer || session?.engine !== OLDER_PI)) {
    tell(`running on pi ${NEWER_PI}, because of ${first.what}`);
    return NEWER_PI;
  }
  const isSet = options.engine && (!options.replay || commandLine.given.has("engine"));
  const held = isSet ? `--engine ${OLDER_PI} is set` : `the session stays on pi ${OLDER_PI}`;
  const complaint = ({ what }: Need): string => `${what} needs pi ${NEWER_PI}, but ${held}; use --engine latest`;
  const essential = found.find((need) => need.essential);
  if (essential) throw new Error(complaint(essential));
  for (const need of found) warn(complaint(need));
  return OLDER_PI;
}
