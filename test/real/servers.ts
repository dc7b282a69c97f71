/** Real servers on loopback. */
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { onTestFinished, vi } from "vitest";
import { listen } from "../../scripts/scripted/server.ts";
import { ROOT } from "../support/sandbox.ts";

const LLAMA_SERVER = join(ROOT, ".cache/llama/env/bin/llama-server");
const OLLAMA = join(ROOT, ".cache/ollama/bin/ollama");
const LITELLM = join(ROOT, ".cache/litellm/env/bin");
const START_TIMEOUT_MS = 180_000;
/** Ollama cannot read the template in a GGUF. */
const CHATML =
  "{{ range .Messages }}<|im_start|>{{ .Role }}\n{{ .Content }}<|im_end|>\n{{ end }}<|im_start|>assistant\n";
/** What LiteLLM would otherwise fetch from GitHub. */
const LITELLM_FILES = [
  "MODEL_COST_MAP",
  "ANTHROPIC_BETA_HEADERS",
  "AUTOROUTER_PRESETS",
  "BLOG_POSTS",
  "POLICY_TEMPLATES",
];

const execute = promisify(execFile);

export const modelFile = (name) => join(ROOT, `.cache/llama/${name}.gguf`);

/** Installs and converts whichever of the parts is missing. */
export const provide = (...parts) => execute("bash", [join(ROOT, "test/real/setup.sh"), ...parts]);

export async function freeAddress() {
  const placeholder = await listen(() => {});
  await placeholder.close();
  return new URL(placeholder.url);
}

function serverProcess(url, readyPath, program, args, env) {
  let running;
  const server = {
    url,
    log: "",
    page: async (path) => (await fetch(url + path)).json(),
    async start() {
      const child = spawn(program, args, { env: { ...process.env, ...env } });
      running = { pid: child.pid, closed: once(child, "close") };
      for (const stream of [child.stdout, child.stderr]) {
        stream.setEncoding("utf8").on("data", (text) => {
          server.log += text;
        });
      }
      const isReady = async () => {
        const response = await fetch(url + readyPath).catch(() => undefined);
        if (!response?.ok) throw new Error(`${program} did not start:\n${server.log}`);
      };
      await vi.waitFor(isReady, { timeout: START_TIMEOUT_MS, interval: 200 });
    },
    async kill() {
      if (!running) return;
      const { pid, closed } = running;
      running = undefined;
      // Ollama and llama.cpp's router keep each model in a process of its own.
      const children = await execute("pgrep", ["-P", String(pid)]).catch(() => ({ stdout: "" }));
      for (const each of [pid, ...(children.stdout.match(/\d+/g) ?? [])]) process.kill(Number(each), "SIGKILL");
      await closed;
    },
  };
  return server;
}

async function startForThisTest(server) {
  onTestFinished(() => server.kill());
  await server.start();
}

/** LiteLLM's proxy, not started yet. It starts slowly, so tests share it, and the caller kills it. */
export async function liteLlm(folder, config) {
  const { hostname, port, origin } = await freeAddress();
  const file = join(folder, "config.yaml");
  writeFileSync(file, JSON.stringify(config));
  const env = { HOME: folder, ...Object.fromEntries(LITELLM_FILES.map((name) => [`LITELLM_LOCAL_${name}`, "True"])) };
  const args = [join(LITELLM, "litellm"), "--config", file, "--host", hostname, "--port", port];
  return serverProcess(origin, "/health/liveliness", join(LITELLM, "python"), args, env);
}

/** `models` chooses between one model and the router. */
export async function startLlamaServer(args, models = ["--model", modelFile("135M")]) {
  const { hostname, port, origin } = await freeAddress();
  const threads = process.env.MODEL_THREADS ? ["--threads", process.env.MODEL_THREADS] : [];
  const fixed = [...models, ...threads, "--host", hostname, "--port", port, "--metrics", "--temp", "0"];
  const server = serverProcess(origin, "/health", LLAMA_SERVER, [...fixed, ...args]);
  await startForThisTest(server);

  return Object.assign(server, {
    /** What the server itself counted since it started. */
    async figures() {
      const metrics = await (await fetch(`${origin}/metrics`)).text();
      const metric = (name) => Number(metrics.match(new RegExp(`^llamacpp:${name} (.+)$`, "m"))[1]);
      return {
        processed: metric("prompt_tokens_total"),
        generated: metric("tokens_predicted_total"),
        largestContext: metric("n_tokens_max"),
        refusals: server.log.match(/send_error.*exceeds the available context size/g)?.length ?? 0,
      };
    },
  });
}

/** Granite 4.0 350M with its own template, on one slot. */
export const startGranite = (window) =>
  startLlamaServer(["--ctx-size", String(window), "--parallel", "1"], ["--model", modelFile("granite")]);

/** An Ollama whose one model, `smollm2`, is not loaded yet. */
export async function startOllama(window, env = {}) {
  const { host, origin } = await freeAddress();
  const home = mkdtempSync(join(tmpdir(), "pih-ollama-"));
  onTestFinished(() => rmSync(home, { recursive: true, force: true }));
  const settings = {
    HOME: home,
    OLLAMA_HOST: host,
    OLLAMA_MODELS: join(home, "models"),
    OLLAMA_CONTEXT_LENGTH: String(window),
    OLLAMA_NO_CLOUD: "1",
    OLLAMA_DEBUG: "1",
    ...env,
  };
  const server = serverProcess(origin, "/api/version", OLLAMA, ["serve"], settings);
  await startForThisTest(server);
  const command = (...args) => execute(OLLAMA, args, { env: { ...process.env, ...settings } });
  // Where threads outnumber the free cores, they spend most of their time waiting for each other.
  const threads = process.env.MODEL_THREADS ? `PARAMETER num_thread ${process.env.MODEL_THREADS}\n` : "";
  writeFileSync(join(home, "Modelfile"), `FROM ${modelFile("135M")}\n${threads}TEMPLATE """${CHATML}"""\n`);
  await command("create", "smollm2", "--file", join(home, "Modelfile"));

  return Object.assign(server, {
    command,
    loaded: async () => (await server.page("/api/ps")).models,
    async unload() {
      await command("stop", "smollm2");
      const isEmpty = async () => (await server.loaded()).length === 0;
      await vi.waitUntil(isEmpty, { timeout: START_TIMEOUT_MS, interval: 100 });
    },
    /** The log's lines about prompts that it cut, of which the client is never told. */
    truncations: () => server.log.match(/^.*(truncating input|context limit hit).*$/gm) ?? [],
  });
}
