/** `npm run demo`: one task, one scripted model and real tools, under stock pi and under pi-headless. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { HEADLESS, OLD_PI, type Runner } from "../bench/runners.ts";
import type { RunEvent } from "../src/shapes/events.ts";
import type { Answer } from "./scripted/chat.ts";
import { sample } from "./scripted/samples.ts";
import { modelsFor, startScriptedServer } from "./scripted/server.ts";
import { qwenTokens } from "./scripted/tokenizer.ts";

const WINDOW = 32_768;
const TASK = "Read every file in logs/, then write the number of ERROR lines to answer.txt.";
const LOGS = Array.from({ length: 20 }, (_, index) => ({
  path: `logs/${index}.log`,
  text: sample("logs", 4096, index),
}));
const ERROR_LINES = LOGS.flatMap(({ text }) => text.match(/ERROR/g) ?? []).length;

const bash = (command: string): Answer => ({ calls: [{ name: "bash", args: { command } }] });
const SCRIPT = [
  ...LOGS.map(({ path }) => bash(`cat ${path}`)),
  bash("cat logs/* | grep -c ERROR > answer.txt"),
  { text: "The count is in answer.txt." },
];

function describe(event: RunEvent): string | undefined {
  if (event.type === "context_pruned") return `pruned from ${event.tokensBefore} to ${event.tokensAfter} tokens`;
  if (event.type === "compaction_start") return "a compaction starts";
  if (event.type === "agent_settled") return `${event.outcome}: ${event.cause}`;
  return event.type === "message_end" && event.message.role === "assistant" ? event.message.errorMessage : undefined;
}

/** Returns whether the task was done. */
async function play({ label, program }: Runner, home: string): Promise<boolean> {
  const server = await startScriptedServer({ script: SCRIPT, window: WINDOW, countTokens: await qwenTokens() });
  const [work, config] = [join(home, "work"), join(home, ".pi/agent")];
  for (const folder of [join(work, "logs"), config]) mkdirSync(folder, { recursive: true });
  for (const { path, text } of LOGS) writeFileSync(join(work, path), text);
  writeFileSync(join(config, "models.json"), JSON.stringify(modelsFor(server.url, { contextWindow: WINDOW })));

  console.log(`\n${label}`);
  const child = spawn(process.execPath, [program, "--print", "--mode", "json", "--model", "scripted/model", TASK], {
    cwd: work,
    env: { PATH: process.env.PATH, HOME: home, TMPDIR: home, PI_OFFLINE: "1" },
    stdio: ["ignore", "pipe", "ignore"],
  });
  const closed = once(child, "close");
  let turn = 0;
  for await (const line of createInterface(child.stdout)) {
    const event: RunEvent = JSON.parse(line);
    if (event.type === "turn_start") turn++;
    const news = describe(event);
    if (news) console.log(`  turn ${turn}: ${news}`);
  }
  const [exitCode] = await closed;
  await server.close();

  const answerFile = join(work, "answer.txt");
  const answer = existsSync(answerFile) ? Number(readFileSync(answerFile, "utf8")) : undefined;
  console.log(
    `  exit ${exitCode}; ${answer === undefined ? "no answer" : `answer ${answer}, expected ${ERROR_LINES}`}`,
  );
  return answer === ERROR_LINES;
}

console.log(`A scripted model with a ${WINDOW}-token window reads ${LOGS.length} dense logs of 4 KB.\nTask: ${TASK}`);
const root = mkdtempSync(join(tmpdir(), "pi-headless-demo-"));
try {
  await play(OLD_PI, join(root, "stock"));
  if (!(await play(HEADLESS, join(root, "headless")))) process.exitCode = 1;
} finally {
  rmSync(root, { recursive: true, force: true });
}
