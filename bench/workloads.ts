/** What the runners are timed on. */
import type { Answer } from "../scripts/scripted/chat.ts";
import { sample } from "../scripts/scripted/samples.ts";
import type { Job } from "./launch.ts";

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
  /** Bare Node has no counterpart to it. */
  piOnly?: boolean;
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

export const WORKLOADS: Workload[] = [
  { id: "start", label: "One reply, start to exit", repeats: 15, window: WINDOW, turns: [lastTurn(TASK)] },
  {
    id: "extension",
    label: "One reply with one TypeScript extension",
    repeats: 9,
    window: WINDOW,
    turns: [lastTurn(EXTENSION_TOOL)],
    files: { "extension.ts": EXTENSION },
    args: ["-e", "./extension.ts"],
    piOnly: true,
  },
  {
    id: "uncut",
    label: "500 `read` turns of 2 KB, never cut",
    repeats: 3,
    window: ROOMY_WINDOW,
    ...reads(500),
    env: { COMPACT_AT_TOKENS: "0" },
    neverCut: true,
  },
  { id: "write", label: "One 40 KB `write` in 4-character deltas", repeats: 5, window: WINDOW, ...streamedWrite() },
  { id: "200", label: "200 `read` turns of 2 KB in a 131,072 window", repeats: 3, window: WINDOW, ...reads(200) },
  { id: "2000", label: "2,000 `read` turns of 2 KB in a 131,072 window", repeats: 3, window: WINDOW, ...reads(2000) },
];
