/** Runs that outgrow their window. The tests require them to finish, and the benchmark compares runners on them. */
import { type Answer, textOf } from "../scripts/scripted/chat.ts";
import { type SampleKind, sample } from "../scripts/scripted/samples.ts";
import type { ModelRequest, ScriptedOptions } from "../scripts/scripted/server.ts";
import { qwenTokens } from "../scripts/scripted/tokenizer.ts";

export interface ContextScenario {
  name: string;
  /** Contents by path, to put in the work folder. */
  files: Record<string, string>;
  /** The script's last reply is FINAL_ANSWER. */
  server: ScriptedOptions & { script: Answer[]; window: number };
  /** The model's fields in models.json. */
  model: { contextWindow: number; maxTokens: number };
  mostRefusals: number;
  /** The most prompt processing, as a multiple of `withoutCuts(scenario)`. These runs also allow no summary call. */
  mostProcessing?: number;
}

export const CONTEXT_TASK =
  "Go through the files in data/ in order. Count only the lines dated from 2025-03-14 to 2025-09-26, " +
  'leave out those with status=404, and write the count to answer.txt as "total=<n>".';

export const FINAL_ANSWER = "Every step is done.";

const KB = 1024;
const SMALL_WINDOW = 32_768;
const LARGE_WINDOW = 262_144;
/** More than any scenario's whole history. */
const ENDLESS_WINDOW = 100_000_000;
/** What pi gives a model that states no reply limit. */
const REPLY_LIMIT = 16_384;
const MOST_PROCESSING = 1.4;

const countTokens = await qwenTokens();

interface Work {
  files: Record<string, string>;
  turns: Answer[];
}

function reads(turns: number, kind: SampleKind, size: number, perTurn = 1): Work {
  const paths = Array.from({ length: turns * perTurn }, (_, index) => `data/${kind}-${index}.txt`);
  return {
    files: Object.fromEntries(paths.map((path, seed) => [path, sample(kind, size, seed)])),
    turns: Array.from({ length: turns }, (_, turn) => ({
      calls: paths.slice(turn * perTurn, (turn + 1) * perTurn).map((path) => ({ name: "read", args: { path } })),
    })),
  };
}

const writes = (turns: number, size: number): Work => ({
  files: {},
  turns: Array.from({ length: turns }, (_, turn) => ({
    calls: [{ name: "write", args: { path: `out/module-${turn}.js`, content: sample("code", size, turn) } }],
  })),
});

/** The model's own words, which no prune can free. */
function talk(turns: number, size: number): Work {
  const work = reads(turns, "prose", 100);
  return { ...work, turns: work.turns.map((turn, seed) => ({ ...turn, text: sample("prose", size, turns + seed) })) };
}

interface Variation extends Partial<Omit<ScriptedOptions, "script">> {
  declaredWindow?: number;
  mostProcessing?: number;
}

function define(name: string, work: Work, mostRefusals: number, variation: Variation = {}): ContextScenario {
  const { window = SMALL_WINDOW, declaredWindow = window, mostProcessing, ...server } = variation;
  return {
    name,
    files: work.files,
    server: { ...server, window, countTokens, script: [...work.turns, { text: FINAL_ANSWER }] },
    model: { contextWindow: declaredWindow, maxTokens: REPLY_LIMIT },
    mostRefusals,
    mostProcessing,
  };
}

const logs = reads(60, "logs", 4 * KB);
const prose = talk(50, 8 * KB);

export const CONTEXT_SCENARIOS: ContextScenario[] = [
  define("60 turns of 4 KB logs", logs, 0, { mostProcessing: MOST_PROCESSING }),
  define("40 turns of 24 KB logs in 262,144", reads(40, "logs", 24 * KB), 0, {
    window: LARGE_WINDOW,
    mostProcessing: MOST_PROCESSING,
  }),
  define("50 writes of 8 KB", writes(50, 8 * KB), 0),
  define("50 turns of 8 KB prose from the model", prose, 0),
  define("the prose, while every summary gets a 500", prose, 0, {
    summary: () => ({ status: 500, body: { error: { message: "Internal server error" } } }),
  }),
  define("the 4 KB logs, declared 262,144 but really 32,768", logs, 1, { declaredWindow: LARGE_WINDOW }),
  define("one 48 KB result of hex", reads(1, "hex", 48 * KB), 1),
  define("8 parallel results of 30 KB logs, three times", reads(3, "logs", 30 * KB, 8), 1),
  define("the 4 KB logs, with no usage reported", logs, 1, { reportUsage: () => undefined }),
  define("the 4 KB logs, with prompt + max_tokens checked", logs, 1, { checksMaxTokens: true }),
];

/** The same work with room for all of it. pi-headless also needs COMPACT_AT_TOKENS=0 to leave it uncut. */
export const withoutCuts = (scenario: ContextScenario): ContextScenario => ({
  ...scenario,
  server: { ...scenario.server, window: ENDLESS_WINDOW },
  model: { ...scenario.model, contextWindow: ENDLESS_WINDOW },
});

export interface ScenarioFigures {
  /** Every step of the script was done. */
  finished: boolean;
  /** Replies given before the run ended, or before a request lacked the result of the step before. */
  steps: number;
  refusals: number;
  summaryCalls: number;
  /** Every task request held CONTEXT_TASK word for word. */
  keptTask: boolean;
  /** Prompt tokens that the server's prefix cache did not cover. */
  processed: number;
}

/** Short enough to survive a clip. */
const PROOF_LENGTH = 20;

/** The result of a read starts like the file; that of a write names it. */
function showsResult({ body }: ModelRequest, previous: Answer | undefined, files: Record<string, string>): boolean {
  const call = previous?.calls?.at(-1);
  if (!call) return true;
  const { path } = call.args as { path: string };
  const result = body.messages.findLast((message) => message.role === "tool");
  return result !== undefined && textOf(result).includes(files[path]?.slice(0, PROOF_LENGTH) ?? path);
}

export function scenarioFigures(scenario: ContextScenario, requests: ModelRequest[]): ScenarioFigures {
  const accepted = requests.filter((request) => !request.overflowed);
  const forTask = requests.filter((request) => !request.isSummary);
  const answered = forTask.filter((request) => !request.overflowed);
  const { script } = scenario.server;
  const broken = answered.findIndex((request, step) => !showsResult(request, script[step - 1], scenario.files));
  const steps = broken < 0 ? answered.length : broken;
  const holdsTask = ({ body }: ModelRequest): boolean =>
    body.messages.some((message) => textOf(message).includes(CONTEXT_TASK));
  return {
    finished: steps >= script.length,
    steps,
    refusals: requests.length - accepted.length,
    summaryCalls: requests.length - forTask.length,
    keptTask: forTask.length > 0 && forTask.every(holdsTask),
    processed: accepted.reduce((total, request) => total + request.promptTokens - request.cachedTokens, 0),
  };
}
