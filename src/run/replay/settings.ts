/** A replay's command line is the recorded run's, with this one's on top. */
import { writeFileSync } from "node:fs";
import { type CommandLine, commaList, isToolModifier, isWholeReplay, type PiFlags } from "../../config/command-line.ts";
import { NEWER_PI, OLDER_PI } from "../../config/engines.ts";
import { flagName, type Options, OWN_OPTIONS, THINKING_SUFFIX } from "../../config/options.ts";
import { PROVIDER as OWN_SERVER } from "../../engine/models/own-server.ts";
import { scratchPath } from "../../output/scratch.ts";
import { warn } from "../../output/streams.ts";
import { readSessionFacts } from "../../session/facts.ts";
import { isSavedOption, SAVED_FLAGS } from "../../turn/setup-log.ts";
import { UsageError } from "../../util/errors.ts";
import { BUILTIN_TOOLS } from "./calls.ts";
import type { Paths } from "./paths.ts";
import type { RecordedTurn } from "./recording.ts";

const DEFAULT_TOOLS = BUILTIN_TOOLS.slice(0, 4);
/** Without a hand-over, the end of the recording stands in for these. */
const LIMITS = ["deadline", "timeNotice", "maxTurns", "maxRepeats", "maxBudgetUsd", "maxTotalTokens"];

/** Those on offer at `last`, and the built-in ones that a call to be played has used. */
function toolFlags(flags: PiFlags, played: RecordedTurn[], last: RecordedTurn): PiFlags {
  const changes = commaList(flags.tools) ?? [];
  if (flags["no-tools"] || flags["no-builtin-tools"] || !changes.every(isToolModifier)) return {};
  const used = played.flatMap(({ calls }) => calls.flatMap(({ call, ran }) => (ran === "yes" ? call.name : [])));
  const tools = new Set([...(last.tools ?? DEFAULT_TOOLS), ...used.filter((name) => BUILTIN_TOOLS.includes(name))]);
  // A list would keep out the tools of an extension that this run adds.
  if (BUILTIN_TOOLS.every((name) => tools.has(name) === DEFAULT_TOOLS.includes(name))) return {};
  // --compress-tool brings its own.
  for (const change of ["-compress_history", ...changes]) tools[change[0] === "+" ? "add" : "delete"](change.slice(1));
  return tools.size > 0 ? { tools: [...tools].join() } : { tools: undefined, "no-tools": true };
}

/** The model that takes over. */
function modelFlags({ flags, options }: CommandLine, { reply, setup }: RecordedTurn): PiFlags {
  if (flags.model || flags.provider || flags.models) return {};
  const { provider, id } = setup.model ?? { provider: reply.provider, id: reply.model };
  if (provider !== OWN_SERVER) return options.baseUrl ? {} : { provider, model: id };
  if (options.baseUrl) return { model: id };
  throw new UsageError("--replay-turns needs --base-url or --model: a session does not keep its server's address");
}

/** What a replay cannot take from this recording. */
function warnOfGaps({ flags, options }: CommandLine, turns: RecordedTurn[], last: RecordedTurn): void {
  const all = [...new Set(turns.map(({ setup }) => setup.settings))];
  if (all.includes(undefined)) {
    warn(
      "--replay: the session does not hold its run's options, so the defaults are assumed; give those that it had. " +
        "A call that failed without a command's exit status is taken not to have run",
    );
  }
  if (new Set(all.map((settings) => JSON.stringify([settings?.options, settings?.flags]))).size > 1) {
    warn(`--replay: the session's runs had different options, and those of turn ${turns.indexOf(last) + 1} are taken`);
  }
  const lacks = (name: string): boolean => name !== "baseUrl" && !Reflect.get({ ...options, ...flags }, name);
  const missing = new Set(all.flatMap((settings) => settings?.leftOut.filter(lacks) ?? []));
  if (missing.size === 0) return;
  const names = [...missing].map((name) => `--${flagName(name)}`).join(", ");
  warn(
    `--replay does not take ${names} from a session, and uses the recorded effects instead; give it again to run it`,
  );
}

/** `count` turns are to be played. The settings are those of the turn at which that ends. */
export function withRecordedSettings(
  own: CommandLine,
  turns: RecordedTurn[],
  count: number,
  paths: Paths,
): CommandLine {
  const isWhole = isWholeReplay(own);
  const last = turns[Math.min(count, turns.length - 1)] as RecordedTurn;
  const { settings } = last.setup;
  warnOfGaps(own, turns, last);

  const isTaken = ([name, value]: [string, unknown]): boolean =>
    name in OWN_OPTIONS &&
    isSavedOption(name, value) &&
    !own.given.has(name as keyof Options) &&
    !(isWhole && LIMITS.includes(name));
  const taken = Object.fromEntries(Object.entries(settings?.options ?? {}).filter(isTaken));
  const options = { ...own.options, ...taken };
  // A resumed run's limit counted its own turns.
  if (taken.maxTurns) options.maxTurns += last.earlierTurns ?? 0;
  options.engine ||= readSessionFacts(options.replay)?.isNewer ? NEWER_PI : OLDER_PI;
  options.windowProbe &&= !isWhole;
  if (settings?.schema && !options.outputSchema) {
    options.outputSchema = scratchPath("schema.json") ?? "";
    writeFileSync(options.outputSchema, settings.schema);
  }

  const recorded = Object.fromEntries(Object.entries(settings?.flags ?? {}).filter(([name]) => SAVED_FLAGS.test(name)));
  // A model that cannot think is recorded as "off" too.
  if (last.thinkingLevel && last.thinkingLevel !== "off") recorded.thinking = last.thinkingLevel;
  if (THINKING_SUFFIX.test(own.flags.model ?? "")) recorded.thinking = undefined;
  const tools = toolFlags(own.flags, turns.slice(0, count), last);
  const flags = { ...paths.moved(recorded), ...own.flags, ...tools, ...(!isWhole && modelFlags(own, last)) };
  // Given alone, --max-finish-tries brings a warning.
  const names = Object.keys(taken).filter((name) => name !== "maxFinishTries") as (keyof Options)[];
  return { ...own, flags, options, given: new Set([...own.given, ...names]) };
}
