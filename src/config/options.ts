/** The one table of options. It feeds the parser, --help and the environment. */
import { ENGINE, OLDER_PI } from "./engines.ts";
import { SAMPLING } from "./request-options.ts";

export interface PiFlag {
  /** "list" flags may be repeated; an "optional" one takes the next word unless that looks like an option. */
  kind: "switch" | "value" | "list" | "optional";
  value?: string;
  short?: string;
  help: string;
}

export const PI_FLAGS = {
  print: { kind: "switch", short: "-p", help: "Run the prompts and exit" },
  mode: { kind: "value", value: "text|json", help: "Print the last answer (default), or every event" },
  provider: { kind: "value", value: "NAME", help: "Take the model from this provider" },
  model: { kind: "value", value: "PATTERN", help: "Use this model: ID or PROVIDER/ID, with an optional :LEVEL" },
  models: { kind: "value", value: "PATTERNS", help: "Choose among these models, separated by commas" },
  "api-key": { kind: "value", value: "KEY", help: "Send this key to the model's provider" },
  thinking: { kind: "value", value: "LEVEL", help: "Think this hard: off, minimal, low, medium, high, xhigh or max" },
  "system-prompt": { kind: "value", value: "TEXT|FILE", help: "Replace the system prompt" },
  "append-system-prompt": { kind: "list", value: "TEXT|FILE", help: "Add to the system prompt" },
  continue: { kind: "switch", short: "-c", help: "Go on with the newest session" },
  resume: { kind: "switch", short: "-r", help: "Not supported: use --continue or --session" },
  session: { kind: "value", value: "FILE|ID", help: "Go on with this session" },
  "session-id": { kind: "value", value: "ID", help: "Go on with this folder's session of this id, or start it" },
  name: { kind: "value", short: "-n", value: "NAME", help: "Name the session" },
  fork: { kind: "value", value: "FILE|ID", help: "Go on with a copy of this session" },
  "session-dir": { kind: "value", value: "DIR", help: "Keep sessions in this folder" },
  "no-session": { kind: "switch", help: "Keep no session file" },
  tools: {
    kind: "value",
    short: "-t",
    value: "NAMES",
    help: "Offer only these tools (* is a wildcard); +name adds one, -name removes one",
  },
  "exclude-tools": {
    kind: "value",
    short: "-xt",
    value: "NAMES",
    help: "Never offer these tools (* is a wildcard)",
  },
  "no-tools": { kind: "switch", short: "-nt", help: "Offer no tools" },
  "no-builtin-tools": { kind: "switch", short: "-nbt", help: "Offer only the extensions' tools" },
  extension: { kind: "list", short: "-e", value: "PATH", help: "Load an extension" },
  "no-extensions": { kind: "switch", short: "-ne", help: "Load only the extensions named here" },
  skill: { kind: "list", value: "PATH", help: "Load a skill" },
  "no-skills": { kind: "switch", short: "-ns", help: "Load only the skills named here" },
  "prompt-template": { kind: "list", value: "PATH", help: "Load a prompt template" },
  "no-prompt-templates": { kind: "switch", short: "-np", help: "Load only the templates named here" },
  theme: { kind: "list", value: "PATH", help: "Has no effect, since nothing is drawn" },
  "no-themes": { kind: "switch", help: "Has no effect, since nothing is drawn" },
  "use-theme": { kind: "value", value: "NAME", help: "Has no effect, as in pi's print mode" },
  "tui-mode": { kind: "value", value: "MODE", help: "Has no effect, as in pi's print mode" },
  "agent-dir": { kind: "value", value: "DIR", help: "Read settings, models and keys here, in place of ~/.pi/agent" },
  "no-context-files": { kind: "switch", short: "-nc", help: "Ignore AGENTS.md and CLAUDE.md" },
  export: { kind: "value", value: "SESSION [OUT]", help: "Write a session as HTML and exit" },
  "list-models": { kind: "optional", value: "[SEARCH]", help: "List the usable models and exit" },
  offline: { kind: "switch", help: "Download no packages or helper programs" },
  verbose: { kind: "switch", help: "Has no effect, as in pi's print mode" },
  help: { kind: "switch", short: "-h", help: "Show this text" },
  version: { kind: "switch", short: "-v", help: "Show the version" },
} as const satisfies Record<string, PiFlag>;

export const THINKING_LEVELS = ["off", "minimal", "low", "medium", "high", "xhigh", "max"];
/** As in `--model gpt-5:high`. */
export const THINKING_SUFFIX = new RegExp(`(?<=.):(${THINKING_LEVELS.join("|")})$`);

/** Turns what the user wrote into a value, or returns undefined where it is not one. */
interface ValueType<T> {
  label: string;
  expected: string;
  parse(text: string): T | undefined;
}

const numberMatching = (pattern: RegExp, text: string): number | undefined =>
  pattern.test(text.trim()) ? Number(text) : undefined;

const COUNT: ValueType<number> = {
  label: "N",
  expected: "a whole number, 0 or more",
  parse: (text) => numberMatching(/^\d+$/, text),
};
const SECONDS: ValueType<number> = {
  label: "SECONDS",
  expected: "a number of seconds, 0 or more",
  parse: (text) => numberMatching(/^(\d+\.?\d*|\.\d+)$/, text),
};
const DOLLARS: ValueType<number> = { ...SECONDS, label: "DOLLARS", expected: "a number of US dollars, 0 or more" };
const NUMBER: ValueType<number> = {
  label: "NUMBER",
  expected: "a number",
  parse: (text) => numberMatching(/^-?(\d+\.?\d*|\.\d+)$/, text),
};
const PERCENT: ValueType<number> = {
  ...NUMBER,
  label: "PERCENT",
  parse: (text) => {
    const percent = NUMBER.parse(text);
    return percent === undefined ? undefined : Math.min(100, Math.max(1, percent));
  },
};
const SWITCH: ValueType<boolean> = {
  label: "",
  expected: "1, 0, true, false, yes, no, on or off",
  parse: (text) => (/^(1|true|yes|on)$/i.test(text) ? true : /^(0|false|no|off)$/i.test(text) ? false : undefined),
};
const PATH: ValueType<string> = { label: "FILE", expected: "a path", parse: (text) => text || undefined };
const COMMAND: ValueType<string> = {
  label: "COMMAND",
  expected: "a shell command",
  parse: (text) => text.trim() || undefined,
};

const UPDATE_MODES = ["merged", "all", "none"] as const;
export type UpdateMode = (typeof UPDATE_MODES)[number];
const UPDATES: ValueType<UpdateMode> = {
  label: UPDATE_MODES.join("|"),
  expected: "merged, all or none",
  parse: (text) => UPDATE_MODES.find((mode) => mode === text),
};

const MODEL_APIS = ["openai-completions", "openai-responses", "anthropic-messages"];
const MODEL_API: ValueType<string> = {
  label: "API",
  expected: MODEL_APIS.join(", or "),
  parse: (text) => MODEL_APIS.find((api) => api === text),
};

const countOr = <const Word extends string>(words: Word[], least: number): ValueType<number | Word | undefined> => ({
  label: ["N", ...words].join("|"),
  expected: `${words.join(", ")} or a whole number, ${least} or more`,
  parse: (text) => words.find((word) => word === text) ?? (Number(text) >= least ? COUNT.parse(text) : undefined),
});

const option = <T>(type: ValueType<T>, initial: NoInfer<T>, help: string) => ({ type, default: initial, help });

/** Each is `--kebab-name` and `PI_HEADLESS_SNAKE_NAME`. A switch also has a `no` form of both. */
export const OWN_OPTIONS = {
  baseUrl: option({ ...PATH, label: "URL", expected: "an address" }, "", "Use the model of the server at this address"),
  modelApi: option(MODEL_API, "", "With --base-url: speak openai-responses or anthropic-messages instead"),
  deadline: option(SECONDS, 0, "Stop this long after the start"),
  timeNotice: option(SWITCH, false, "With --deadline: tell the model how much time it has left"),
  maxTurns: option(COUNT, 0, "Stop after this many turns"),
  maxRepeats: option(COUNT, 0, "Stop once the same calls have given the same results this many times"),
  maxBudgetUsd: option(DOLLARS, 0, "Stop once this many US dollars are spent"),
  maxTotalTokens: option(COUNT, 0, "Stop once this many tokens are used"),
  finishCheck: option(COMMAND, "", "Send the model back to work until this command succeeds"),
  outputSchema: option(PATH, "", "Send the model back until its answer satisfies this JSON Schema"),
  maxFinishTries: option(COUNT, 5, "Let the check or the schema send the model back this many times; 0 means never"),
  outputLastMessage: option(PATH, "", "Write the answer of a completed run to this file"),
  restartable: option(SWITCH, false, "With --session-id: let the same command go on after an interruption"),
  progress: option(SWITCH, false, "Write a line on stderr for each turn and each long wait"),
  exitZero: option(SWITCH, false, "Exit 0 after a model error, as pi does"),
  updates: option(UPDATES, "merged", "Print streaming updates merged, one by one, or not at all"),
  stdin: option(SWITCH, true, "Do not read a prompt from stdin"),
  approve: option(SWITCH, false, "Trust the work folder's .pi and .agents; --no-approve ignores them"),
  mcp: option(SWITCH, true, "Start none of the MCP servers in mcp.json"),
  engine: option(ENGINE, "", `Run on this pi (default ${OLDER_PI}, unless the run needs the newer one)`),
  sampling: option<Record<string, unknown> | undefined>(SAMPLING, undefined, "Add these fields to every request"),
  images: option<boolean | undefined>(SWITCH, undefined, "Send images to the model; --no-images withholds them"),
  contextWindow: option(COUNT, 0, "Take the model's context window to be this many tokens"),
  compactAtTokens: option<number | undefined>(
    COUNT,
    undefined,
    "Cut the context above this size (default 200000, more in a large window); 0 turns pruning off",
  ),
  compactThreshold: option(PERCENT, 85, "Cut the context above this share of the window, from 1 to 100"),
  autoCompact: option(SWITCH, true, "Summarise the context only when it overflows or when asked to"),
  compressTool: option(SWITCH, false, "Let the model ask for a summary, with the tool compress_history"),
  windowProbe: option(SWITCH, true, "Do not ask the server for its context window"),
  contextGuard: option(SWITCH, true, "Never cut the context"),
  retryBudget: option(SECONDS, 600, "Retry a failing request for this long"),
  stallTimeout: option(
    SECONDS,
    1800,
    "Retry a reply that is silent for this long; a short deadline lowers the default",
  ),
  maxNudges: option(COUNT, 3, "Ask again at most this many times in a row after an empty, cut-off or repeating reply"),
  strictCalls: option(SWITCH, true, "Accept tool calls and replies that look incomplete, as pi does"),
  repairRequests: option(SWITCH, true, "Neither repair nor diagnose a request that the server refuses"),
  bashTimeout: option(SECONDS, 300, "Stop waiting for a command after this long, unless it has its own timeout"),
  shutdownTimeout: option(SECONDS, 60, "Wait this long for extensions to shut down"),
  safeTools: option(SWITCH, true, "Use pi's own tools, without the guards for unattended runs"),
  replay: option(PATH, "", "Play this session's replies again, and run its commands in the current folder"),
  replayInPlace: option(SWITCH, false, "With --replay: run it even in the folder that it was recorded in"),
  replayTurns: option(
    countOr(["first-cut"], 0),
    undefined,
    "With --replay: hand over to the live model after this turn",
  ),
  rollout: option(PATH, "", "Append each reply's token ids and log-probabilities to this file"),
  report: option(SWITCH, false, "Explain the jobs, trials, transcripts or sessions given as arguments"),
  html: option(PATH, "", "With --report: also write the report to this file as a web page"),
  allTrials: option(SWITCH, false, "With --report: give every trial a row, even in a large job"),
  turns: option(SWITCH, false, "With --report: show one trial turn by turn, with what each cut removed"),
  showRequest: option(
    countOr(["all", "stretches"], 1),
    undefined,
    "With --report: print what the model was sent at this turn",
  ),
  samples: option(PATH, "", "With --report: write the trials to this file as training data"),
  minReward: option<number | undefined>(
    NUMBER,
    undefined,
    "With --samples: take only trials with at least this reward",
  ),
  summaries: option(SWITCH, false, "With --samples: also write the requests for summaries"),
};

export type Options = { readonly [Name in keyof typeof OWN_OPTIONS]: (typeof OWN_OPTIONS)[Name]["default"] };

export const flagName = (name: string): string => name.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`);

/** Our options as a list, each with the name of its flag. */
export const OWN_FLAGS = Object.entries(OWN_OPTIONS).map(([name, option]) => ({
  ...option,
  name: name as keyof Options,
  flag: flagName(name),
  isSwitch: option.type === SWITCH,
}));

export type OwnFlag = (typeof OWN_FLAGS)[number];

export const FLAG_NAMES = [...Object.keys(PI_FLAGS), ...OWN_FLAGS.map(({ flag }) => flag)];
