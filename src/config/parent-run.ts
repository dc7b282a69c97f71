/** What a run leaves for the runs that its extensions start, and what they take of it. */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { Api, Model } from "../shapes/types.ts";
import { type CommandLine, commaList, type PiFlags } from "./command-line.ts";
import type { Options } from "./options.ts";
import { PARENT_KEY_VARIABLE } from "./task-environment.ts";

export const PARENT_FILE = "run.json";

export interface ParentRun {
  pid: number;
  agentDir: string;
  /** With the engine that runs. */
  options: Options;
  given: (keyof Options)[];
  /** The one folder for which its --approve holds. */
  approvedFolder: string | undefined;
  /** The PI_HEADLESS_ variables that it was started with, which `options` has taken in already. */
  variables: string[];
  /** The deadline, in epoch milliseconds. */
  endsAt: number | undefined;
  /** The flags that choose its model. */
  choice: Pick<PiFlags, "provider" | "model" | "thinking">;
  /** Unknown while its extensions load. */
  model: Model<Api> | undefined;
}

/** These concern the parent's own task or output. Its budgets and its deadline hold for a child in other ways. */
const NOT_INHERITED = [
  ...["deadline", "timeNotice", "maxTurns", "maxBudgetUsd", "maxTotalTokens", "finishCheck", "outputSchema"],
  ...["maxFinishTries", "outputLastMessage", "restartable", "progress", "exitZero", "updates", "stdin", "rollout"],
];

const isInherited = (name: string): boolean => !NOT_INHERITED.includes(name) && !name.startsWith("replay");

export function readParentRun(folder: string): ParentRun {
  try {
    return JSON.parse(readFileSync(join(folder, PARENT_FILE), "utf8"));
  } catch {
    throw new Error("The run that started this one has ended");
  }
}

/** Only the variables that the extension has set itself are left to be read as options. */
export const withoutParentsVariables = (env: NodeJS.ProcessEnv, { variables }: ParentRun): NodeJS.ProcessEnv =>
  Object.fromEntries(Object.entries(env).filter(([name, value]) => !variables.includes(`${name}=${value}`)));

/** Under --base-url, a child leaves the parent's server only by naming another provider with --provider. */
function onParentsServer({ provider, models, ...flags }: PiFlags, { choice }: ParentRun): PiFlags {
  const named = flags.model ?? commaList(models)?.[0];
  const prefix = `${choice.provider}/`;
  const model = named?.startsWith(prefix) ? named.slice(prefix.length) : named;
  const thinking = flags.thinking ?? (model === undefined || model === choice.model ? choice.thinking : undefined);
  return { "api-key": process.env[PARENT_KEY_VARIABLE], ...flags, model: model ?? choice.model, thinking };
}

/** The child's own flags win. */
export function inherit(own: CommandLine, parent: ParentRun): CommandLine {
  const { flags, given } = own;
  const { choice, endsAt } = parent;
  const staysOnServer =
    parent.options.baseUrl !== "" && !given.has("baseUrl") && (flags.provider ?? choice.provider) === choice.provider;
  const namesModel = flags.provider || flags.model || flags.models || given.has("baseUrl");
  const chosen = namesModel ? flags : { ...choice, ...flags };

  const secondsLeft = endsAt ? Math.max(Number.MIN_VALUE, Math.ceil(endsAt - performance.timeOrigin) / 1000) : 0;
  const deadlines = [own.options.deadline, secondsLeft].filter((seconds) => seconds > 0);
  const options = {
    ...own.options,
    ...Object.fromEntries(Object.entries(parent.options).filter(([name]) => isInherited(name))),
    ...(!staysOnServer && { baseUrl: "", modelApi: "" }),
    ...Object.fromEntries([...given].map((name) => [name, own.options[name]])),
    deadline: deadlines.length > 0 ? Math.min(...deadlines) : 0,
  };
  return Object.freeze({
    ...own,
    flags: Object.freeze(staysOnServer ? onParentsServer(flags, parent) : chosen),
    options: Object.freeze(options),
    given: new Set([...given, ...parent.given.filter(isInherited)]),
  });
}
