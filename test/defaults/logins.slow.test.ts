import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { expectCompleted, expectSignalled } from "../faults/support/endings.ts";
import { scenario, TASK } from "../support/sandbox.ts";

/** A provider whose token has expired, and whose refresh takes `wait`. */
async function refreshing(wait) {
  const box = await scenario({ script: [] });
  box.config("auth.json", { club: { type: "oauth", access: "old-access", refresh: "old-refresh", expires: 1 } });
  const provider = box.extension(`pi.registerProvider("club", {
    baseUrl: "${box.server.url}/v1",
    api: "openai-completions",
    models: [{ id: "m", name: "m", input: ["text"], contextWindow: 100000, maxTokens: 1000, cost: { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 } }],
    oauth: {
      name: "Club",
      login: async () => ({}),
      getApiKey: ({ access }) => access,
      async refreshToken() {
        console.error("refreshing");
        await ${wait};
        return { access: "new-access", refresh: "new-refresh", expires: 4e12 };
      },
    },
  });`);
  const saved = () => JSON.parse(box.read(join(box.agentDir, "auth.json"))).club.refresh;
  return { box, saved, ...box.start([...provider, "--mode", "json", "--model", "club/m", TASK]) };
}

test("a login that is being refreshed when the run is stopped is saved", async () => {
  const { child, output, done, saved } = await refreshing(
    'new Promise((done) => { setTimeout(done, 60000); process.once("SIGTERM", () => setTimeout(done, 300)); })',
  );
  await vi.waitUntil(() => output.stderr.includes("refreshing"), 60_000);
  child.kill("SIGTERM");

  expectSignalled(await done, "SIGTERM");
  expect(saved()).toBe("new-refresh");
});

test("a refresh in a healthy run is saved and used", async () => {
  const { box, done, saved } = await refreshing("null");

  expectCompleted(await done);
  expect(box.server.requests[0].headers.authorization).toBe("Bearer new-access");
  expect(saved()).toBe("new-refresh");
});
