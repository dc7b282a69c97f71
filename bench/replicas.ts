/** `npm run bench:replicas`: what eight Harbor trials prefill on one scripted replica, and on four behind a router. */
import { spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { cpSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { request } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { renderAnswer, renderPrompt, textOf } from "../scripts/scripted/chat.ts";
import { type Listening, listen, startScriptedServer } from "../scripts/scripted/server.ts";
import { SOLVERS } from "../test/harbor/solvers.ts";
import { grouped, table } from "./markdown.ts";
import { HEADLESS, install, NODE } from "./runners.ts";

const ROOT = join(import.meta.dirname, "..");
const TESTS = join(ROOT, "test/harbor");
const TRIALS = 8;
const REPLICAS = 4;
const TARGET = 1.05;
const AGENTS = {
  "pi-headless": ["--agent", "pi_headless_harbor:PiHeadless", "--ak", `bundle=${HEADLESS.program}`],
  "stock pi": ["--agent", "pi", "--ak", "skip_install=true"],
};
const IMAGE = {
  "/usr/local/bin/node": process.execPath,
  "/usr/local/bin/stdbuf": "/usr/bin/stdbuf",
  "/usr/local/bin/pi": join(TESTS, "fixtures/stock-pi-newer"),
  "/opt/node24": join(NODE, "../.."),
  "/opt/pi/node_modules": join(ROOT, "node_modules"),
};

const hash = (text: string): string => createHash("sha256").update(text).digest("hex");

/** It caches every prefix that it has seen, message by message, and evicts none. */
function startReplica(prefill: (tokens: number) => void): Promise<Listening> {
  const cache = new Set<string>();
  return startScriptedServer({
    script({ body }) {
      let prefix = "";
      for (const piece of renderPrompt(body)) {
        prefix = hash(prefix + piece);
        if (!cache.has(prefix)) prefill(Math.ceil(piece.length / 4));
        cache.add(prefix);
      }
      const newest = body.messages.at(-1);
      const answer = SOLVERS["one FATAL line"](newest?.role === "tool" ? textOf(newest) : "");
      cache.add(hash(prefix + renderAnswer(answer)));
      return answer;
    },
  });
}

/** It hashes X-Session-ID, and takes turns for requests without one. */
function startRouter(replicas: Listening[]): Promise<Listening> {
  let turn = 0;
  return listen((incoming, response) => {
    const { method, headers, url } = incoming;
    const id = headers["x-session-id"];
    const number = id ? Number.parseInt(hash(String(id)).slice(0, 8), 16) : turn++;
    const onward = request(`${replicas[number % replicas.length]?.url}${url}`, { method, headers }, (reply) =>
      reply.pipe(response.writeHead(reply.statusCode ?? 502, reply.headers)),
    );
    incoming.pipe(onward.on("error", () => response.destroy()));
  });
}

/** Each has its own instruction, so that trials share only the system prompt, as different tasks do. */
function writeTasks(tasks: string): void {
  for (let number = 0; number < TRIALS; number++) {
    cpSync(join(TESTS, "tasks/log-dates"), join(tasks, `log-dates-${number}`), { recursive: true });
    const instruction = join(tasks, `log-dates-${number}/instruction.md`);
    writeFileSync(instruction, `Ticket ${number}. ${readFileSync(instruction, "utf8")}`);
  }
}

async function runJob(folder: string, url: string, agent: string[]): Promise<void> {
  const mounts = Object.entries(IMAGE).map(([target, source]) => ({ type: "bind", source, target }));
  const args = [
    ...["--path", join(folder, "tasks"), "--jobs-dir", folder, "--job-name", "job", "--n-concurrent", `${TRIALS}`],
    ...["--model", "openai/scripted", "--base-url", `${url}/v1`, "--api-format", "openai_chat_completions"],
    ...["--env", "bubblewrap:Bubblewrap", "--ek", `model_port=${new URL(url).port}`],
    ...["--mounts", JSON.stringify(mounts), "--quiet", ...agent],
  ];
  const env = {
    ...process.env,
    PYTHONPATH: `${TESTS}:${join(ROOT, "integrations/harbor/src")}`,
    OPENAI_API_KEY: "sk-scripted",
    HARBOR_TELEMETRY: "0",
    LITELLM_LOCAL_MODEL_COST_MAP: "True",
  };
  const command = ["-ec", 'source integrations/harbor/setup.sh; harbor run "$@"', "bash", ...args];
  await once(spawn("bash", command, { cwd: ROOT, env, stdio: ["ignore", "ignore", "inherit"] }), "exit");
  const passed = readdirSync(join(folder, "job"), { recursive: true, encoding: "utf8" }).filter(
    (path) => path.endsWith("reward.txt") && Number(readFileSync(join(folder, "job", path), "utf8")) === 1,
  );
  if (passed.length !== TRIALS) throw new Error(`Only ${passed.length} trials passed: see ${folder}`);
}

async function uncachedTokens(agent: string[], count: number): Promise<number> {
  const folder = mkdtempSync(join(tmpdir(), "pih-bench-"));
  let total = 0;
  const replicas = await Promise.all(Array.from({ length: count }, () => startReplica((tokens) => (total += tokens))));
  const router = await startRouter(replicas);
  writeTasks(join(folder, "tasks"));
  await runJob(folder, router.url, agent);
  await Promise.all([router, ...replicas].map((server) => server.close()));
  rmSync(folder, { recursive: true });
  return total;
}

install();
const rows: string[][] = [];
for (const [name, agent] of Object.entries(AGENTS)) {
  const [one, several] = [await uncachedTokens(agent, 1), await uncachedTokens(agent, REPLICAS)];
  if (name === "pi-headless" && several / one > TARGET) process.exitCode = 1;
  rows.push([name, grouped(one), grouped(several), `${(several / one).toFixed(2)}×`]);
}
console.log(`Uncached prompt tokens of ${TRIALS} trials:\n`);
console.log(table(["agent", "one replica", `${REPLICAS} replicas`, "ratio"], rows));
