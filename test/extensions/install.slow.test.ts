import { execFileSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { listen, sendJson } from "../../scripts/scripted/server.ts";
import { NEWER_PI, OLDER_PI } from "../../src/config/engines.ts";
import { ON_NEWER, scenario, TASK } from "../support/sandbox.ts";

const PEER = "@earendil-works/pi-coding-agent";
const MANIFEST = { name: "greeter", version: "1.0.0", peerDependencies: { [PEER]: "*" }, pi: { extensions: ["a.ts"] } };

/** A registry that has one package, whose peer is pi. */
async function withRegistry(settings = {}) {
  const box = await scenario({ script: [], settings });
  box.write("../source/package/package.json", MANIFEST);
  box.extension('console.log("greeter is loaded");', "source/package/a.ts");
  execFileSync("tar", ["czf", "greeter.tgz", "package"], { cwd: join(box.root, "source") });
  const asked = [];
  const registry = await listen(({ url }, response) => {
    asked.push(decodeURIComponent(url));
    if (url === "/greeter.tgz") return void response.end(readFileSync(join(box.root, "source/greeter.tgz")));
    const versions = { "1.0.0": { ...MANIFEST, dist: { tarball: `${registry.url}/greeter.tgz` } } };
    const body = { name: "greeter", "dist-tags": { latest: "1.0.0" }, versions };
    sendJson(response, url === "/greeter" ? { status: 200, body } : { status: 404, body: {} });
  });
  onTestFinished(() => registry.close());
  const npm = { registry: registry.url, prefix: join(box.root, "global"), update_notifier: "false", audit: "false" };
  const variables = Object.entries(npm).map(([name, value]) => [`npm_config_${name}`, value]);
  return { ...box, asked, online: { env: { PI_OFFLINE: undefined, ...Object.fromEntries(variables) } } };
}

test("install puts an npm package in the agent folder without its peer, where a run finds it", async () => {
  const box = await withRegistry();
  const installed = await box.exec(["install", "npm:greeter"], box.online);
  expect(installed.code, installed.stderr).toBe(0);
  expect(existsSync(join(box.agentDir, "npm/node_modules/greeter/a.ts"))).toBe(true);
  expect(box.asked).not.toContain(`/${PEER}`);

  const run = await box.run();
  expect(run.stderr).toContain("greeter is loaded");
  expect(run.settled).toMatchObject({ outcome: "completed", engine: NEWER_PI });
});

test.skipIf(ON_NEWER).each([
  { flags: [], engine: NEWER_PI, folder: "home/.pi/agent/npm" },
  { flags: ["--engine", OLDER_PI], engine: OLDER_PI, folder: "global/lib" },
])("a run on $engine installs a configured package in $folder, without its peer", async ({ flags, engine, folder }) => {
  const box = await withRegistry({ packages: ["npm:greeter"] });
  const run = await box.run([...flags, TASK], box.online);
  expect(run.stderr).toContain("greeter is loaded");
  expect(run.settled).toMatchObject({ outcome: "completed", engine });
  expect(existsSync(join(box.root, folder, "node_modules/greeter/a.ts"))).toBe(true);
  expect(box.asked).not.toContain(`/${PEER}`);
});

test.each([
  { source: "npm:greeter", why: "offline" },
  { source: "./gone", why: "there is no" },
  { source: "npm:unknown", why: "npm", isOnline: true },
])("the missing package $source is a setup error", async ({ source, why, isOnline }) => {
  const box = await withRegistry({ packages: [source] });
  const run = await box.run([TASK], isOnline ? box.online : {});
  expect(run.settled).toMatchObject({ reason: "setup_error", exitCode: 1 });
  expect(run.settled.cause).toMatch(new RegExp(`^The package ${source} is missing: .*${why}`));
  expect(box.server.requests).toEqual([]);
});
