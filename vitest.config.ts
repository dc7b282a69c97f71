import { availableParallelism } from "node:os";
import { defineConfig } from "vitest/config";
import { NEWER_PI } from "./src/config/engines.ts";

/** Suites that need outside programs have a command of their own. */
const OUTSIDE_SUITES = ["real", "harbor"];

/** Tests that need the registry or a browser, start stock pi many times, or take long. */
const SLOW = [
  "test/**/*.slow.test.ts",
  "test/context/window.test.ts",
  "test/drop-in/{command-line,extensions,grammar,models,output,packages,proxy,resources,runs,sessions}.test.ts",
  "test/drop-in/session-id.test.ts",
  "test/engine/choice.test.ts",
  "test/faults/{config,extensions,input-limits,other-apis,refusals,sessions,shared-sessions,stdio}.test.ts",
  "test/providers/{edited-history,faults,healthy,strict-servers}.test.ts",
  "test/report/{input,real-runs,statistics,stratified}.test.ts",
  "test/server/beliefs.test.ts",
];

/** Tests that start no engine, or choose their own, and so run once. Every other file runs on both engines. */
const ONCE = [
  "test/{docs,package,report,support,transport}/**",
  "test/engine/{casts,choice,contract,new-pi.slow,projection}.test.ts",
  "test/context/{properties,properties.slow,readings,token-estimator}.test.ts",
  "test/server/overflow.test.ts",
  "test/drop-in/grammar.test.ts",
];

/** Each install from git fetches the build tools and builds. */
const INSTALLS = ["test/package/install.slow.test.ts"];

/** What only the newer pi has. */
const NEWER_ONLY = ["test/newer/**"];

const SHARED = {
  // The product runs in processes of its own, so files can share a worker, and with it the loaded tokenizer.
  isolate: false,
  testTimeout: 240_000,
  hookTimeout: 240_000,
  expect: { poll: { timeout: 60_000 } },
};

const ALL = ["test/**/*.test.ts"];
const outside = OUTSIDE_SUITES.map((name) => `test/${name}/**`);
const project = (name: string, test: object) => ({ test: { name, ...SHARED, ...test } });
const outsideSuite = (name: string) => ({
  include: [`test/${name}/**/*.test.ts`],
  testTimeout: 900_000,
  hookTimeout: 900_000,
});
const needsNode24 = { globalSetup: "test/support/install-node.ts" };

export default defineConfig({
  test: {
    // Most tests spend half of their time waiting.
    maxWorkers: 2 * availableParallelism(),
    globalSetup: "test/support/fill-code-cache.ts",
    projects: [
      project("main", { include: ALL, exclude: [...outside, ...SLOW, ...NEWER_ONLY] }),
      project("slow", { include: SLOW, exclude: [...outside, ...INSTALLS], ...needsNode24 }),
      project("installs", { include: INSTALLS }),
      project("newer", {
        include: ALL,
        exclude: [...outside, ...ONCE],
        env: { TEST_ENGINE: NEWER_PI },
        ...needsNode24,
      }),
      ...OUTSIDE_SUITES.map((name) => project(name, outsideSuite(name))),
      project("real-newer", { ...outsideSuite("real"), env: { TEST_ENGINE: NEWER_PI } }),
    ],
  },
});
