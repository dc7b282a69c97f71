/** What the runners are timed on. */
import type { Answer } from "../scripts/scripted/chat.ts";
import { sample } from "../scripts/scripted/samples.ts";
import type { Job } from "./launch.ts";
import { FLOOR, HEADLESS, OLD_PI, type Runner } from "./runners.ts";

export interface Turn {
  /** Text that the request must hold, which proves that the runner did the step before. */
  proof: string;
  answer: Answer;
}

export interface Workload extends Pick<Job, "files" | "expectedFiles" | "args" | "env"> {
  id: string;
  label: string;
  repeats: number;
  window: number;
  turns: Turn[];
  /** Every request must be longer than the one before. */
  neverCut?: boolean;
  /** The model, where it is not a server of the user's own. */
  catalogued?: { provider: string; id: string };
  /** Runners that have no counterpart to it. */
  without?: Runner[];
}

export const TASK = "Work through the files in this folder.";
export const FINAL_ANSWER = "Every step is done.";

const KB = 1024;
const WINDOW = 131_072;
const ROOMY_WINDOW = 1_000_000;

const EXTENSION_TOOL = "count_words";
const EXTENSION = `import type { ExtensionAPI } from "@mariozechner/pi-coding-agent";
import { Type } from "typebox";

export default function (pi: ExtensionAPI): void {
  pi.registerTool({
    name: "${EXTENSION_TOOL}",
    label: "Count words",
    description: "Count the words of a text",
    parameters: Type.Object({ text: Type.String() }),
    async execute(_id: string, { text }: { text: string }) {
      return { content: [{ type: "text", text: String(text.split(" ").length) }], details: {} };
    },
  });
}
`;

const lastTurn = (proof: string): Turn => ({ proof, answer: { text: FINAL_ANSWER } });

function reads(count: number): Pick<Workload, "files" | "turns"> {
  const files: Record<string, string> = {};
  const turns: Turn[] = [];
  let proof = TASK;
  for (let index = 0; index < count; index++) {
    const path = `file-${index}.txt`;
    turns.push({ proof, answer: { calls: [{ name: "read", args: { path } }] } });
    proof = `End of part ${index}.`;
    files[path] = sample("prose", 2 * KB - proof.length, index) + proof;
  }
  return { files, turns: [...turns, lastTurn(proof)] };
}

function streamedWrite(): Pick<Workload, "expectedFiles" | "turns"> {
  const args = { path: "module.js", content: sample("code", 40 * KB) };
  return {
    expectedFiles: { [args.path]: args.content },
    turns: [{ proof: TASK, answer: { calls: [{ name: "write", args }], deltaSize: 4 } }, lastTurn('"role":"tool"')],
  };
}

const start = { repeats: 9, window: WINDOW, turns: [lastTurn(TASK)] };
const uncut = { repeats: 3, window: ROOMY_WINDOW, ...reads(500), env: { COMPACT_AT_TOKENS: "0" }, neverCut: true };
/** Only the newer pi's catalogue has this model. It speaks chat completions, and its window is ROOMY_WINDOW. */
const catalogued = { catalogued: { provider: "deepseek", id: "deepseek-flash" }, without: [HEADLESS, OLD_PI, FLOOR] };

export const WORKLOADS: Workload[] = [
  { id: "start", label: "one reply", ...start },
  {
    id: "extension",
    label: "one reply, with a TypeScript extension",
    repeats: 5,
    window: WINDOW,
    turns: [lastTurn(EXTENSION_TOOL)],
    files: { "extension.ts": EXTENSION },
    args: ["-e", "./extension.ts"],
    without: [FLOOR],
  },
  { id: "write", label: "a 40 KB `write` in 4-character deltas", repeats: 3, window: WINDOW, ...streamedWrite() },
  { id: "uncut", label: "500 reads of 2 KB, never cut", ...uncut },
  { id: "2000", label: "2,000 reads of 2 KB in a 131,072 window", repeats: 1, window: WINDOW, ...reads(2000) },
  { id: "catalogue-start", label: "one reply from `deepseek-flash`", ...start, ...catalogued },
  { id: "catalogue-uncut", label: "500 reads by `deepseek-flash`, never cut", ...uncut, ...catalogued },
];
