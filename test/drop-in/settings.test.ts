import { chmodSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { bash, byEngine, scenario, TASK } from "../support/sandbox.ts";
import { lastRequest, systemPrompt } from "./requests.ts";

const namedIn = (stderr) => [...stderr.matchAll(/warning: (\S+) .* is not used/g)].map(([, name]) => name);

test("pi's settings that have no effect are named, and those for its terminal or an extension are not", async () => {
  const settings = {
    cacheWarming: "idle",
    compaction: { reserveTokens: 100, keepRecentTokens: 0, modelOverrides: {} },
    httpIdleTimeoutMs: 0,
    retry: { provider: { maxRetries: 2 } },
    shellPath: "~/shell",
    $schema: "settings.schema.json",
    tuiMode: "regular",
    notices: { cacheMisses: true },
    myExtension: { level: 2 },
  };
  const box = await scenario({ script: [bash("anything")], settings });
  box.write(".pi/settings.json", {
    cacheWarming: "off",
    retry: { provider: { maxRetries: 0 } },
    httpProxy: "http://127.0.0.1:1",
  });

  chmodSync(box.write(join(box.home, "shell"), "#!/bin/sh\necho my shell\n"), 0o755);
  const run = await box.run(["--approve", TASK]);

  expect(namedIn(run.stderr)).toEqual([
    "cacheWarming",
    "compaction.modelOverrides",
    "compaction.reserveTokens",
    "compaction.keepRecentTokens",
    "httpIdleTimeoutMs",
    "retry.provider.maxRetries",
    "httpProxy",
  ]);
  expect(run.stderr.trimEnd().split("\n")).toHaveLength(byEngine(8, 7));
  expect(run.results).toEqual([{ isError: false, text: "my shell\n" }]);
});

test("a switch in quotes and a number that is none are named; a number in quotes works", async () => {
  const settings = { compaction: { enabled: "false" }, retry: { maxRetries: "n/a", baseDelayMs: "5" } };
  const run = await (await scenario({ script: [], settings })).run();

  expect(run.stderr.trimEnd().split("\n")).toEqual([
    expect.stringMatching(/compaction.enabled in .* should be true or false/),
    expect.stringMatching(/retry.maxRetries in .* should be a number/),
  ]);
});

test("httpProxy sets the proxy variables that are not set already", async () => {
  const box = await scenario({
    script: [bash("echo $HTTP_PROXY $HTTPS_PROXY")],
    settings: { httpProxy: "http://127.0.0.1:1" },
  });
  const run = await box.run([TASK], { env: { NO_PROXY: "127.0.0.1", HTTPS_PROXY: "http://127.0.0.1:2" } });

  expect(run.results[0].text).toBe("http://127.0.0.1:1 http://127.0.0.1:2\n");
});

test.each([
  ["defaultTools", "read,bash"],
  ["httpProxy", "proxy:3128"],
])("%s in the wrong form fails the run, and names the file", async (name, value) => {
  const box = await scenario({ script: [], settings: { [name]: value } });
  const run = await box.run();

  expect(run.settled.reason).toBe("setup_error");
  expect(run.lastError).toContain(`${name} in ${join(box.agentDir, "settings.json")} must be`);
});

test.each([
  { trust: "never", saved: undefined, args: [], used: false },
  { trust: undefined, saved: undefined, args: [], used: false },
  { trust: "always", saved: undefined, args: [], used: true },
  { trust: "always", saved: false, args: [], used: false },
  { trust: "ask", saved: true, args: [], used: true },
  { trust: "never", saved: false, args: ["--approve"], used: true },
])("the project's files, with the default $trust, the saved decision $saved and $args", async (row) => {
  const box = await scenario({ script: [], settings: { defaultProjectTrust: row.trust } });
  box.config("trust.json", { [box.root]: row.saved });
  box.write(".pi/SYSTEM.md", "The project's prompt.");
  const run = await box.run([...row.args, TASK]);

  expect(systemPrompt(lastRequest(box)).includes("The project's prompt.")).toBe(row.used);
  expect(run.stderr).toMatch(row.used ? /^$/ : /not trusted, so these are passed over: \S+SYSTEM.md; --approve/);
});
