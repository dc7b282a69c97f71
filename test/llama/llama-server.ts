import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { onTestFinished, vi } from "vitest";
import { listen } from "../../scripts/scripted/server.ts";
import { ROOT } from "../support/sandbox.ts";

const PROGRAM = join(ROOT, ".cache/llama/env/bin/llama-server");
const MODEL = join(ROOT, ".cache/llama/model.gguf");
const START_TIMEOUT_MS = 60_000;

async function freeAddress() {
  const placeholder = await listen(() => {});
  await placeholder.close();
  return new URL(placeholder.url);
}

/** A real llama-server on loopback, for the length of one test. */
export async function startLlamaServer(args) {
  const { hostname, port, origin } = await freeAddress();
  const fixed = ["--model", MODEL, "--host", hostname, "--port", port, "--metrics", "--temp", "0"];
  const child = spawn(PROGRAM, [...fixed, ...args], { stdio: ["ignore", "ignore", "pipe"] });
  const closed = once(child, "close");
  onTestFinished(async () => {
    child.kill("SIGKILL");
    await closed;
  });
  let log = "";
  child.stderr.setEncoding("utf8").on("data", (text) => {
    log += text;
  });

  const get = (path) => fetch(origin + path);
  await vi.waitFor(
    async () => {
      const health = await get("/health").catch(() => undefined);
      if (!health?.ok) throw new Error(`llama-server did not start:\n${log}`);
    },
    { timeout: START_TIMEOUT_MS, interval: 200 },
  );

  return {
    url: origin,
    page: async (path) => (await get(path)).json(),
    /** What the server itself counted since it started. */
    async figures() {
      const metrics = await (await get("/metrics")).text();
      const metric = (name) => Number(metrics.match(new RegExp(`^llamacpp:${name} (.+)$`, "m"))[1]);
      return {
        processed: metric("prompt_tokens_total"),
        generated: metric("tokens_predicted_total"),
        largestContext: metric("n_tokens_max"),
        refusals: log.match(/send_error.*exceeds the available context size/g)?.length ?? 0,
      };
    },
  };
}
