/** A scripted model uses each package's main tool, under the real pi 1.11.0 and under the built file. */
import { chmodSync, symlinkSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { textOf } from "../../scripts/scripted/chat.ts";
import { NEWER_PI } from "../../src/config/engines.ts";
import { neutral } from "../drop-in/comparable.ts";
import { PI_DOCS } from "../drop-in/oracle.ts";
import { childEvents, ERRAND, family, isChilds, lastText, tokensOf } from "../extensions/support.ts";
import { fence } from "../providers/fence.ts";
import { bash, call, ROOT, STOCK_NODE, STOCK_PI, scenario, TASK } from "../support/sandbox.ts";
import { CACHE, installPackages, VERSIONS } from "./published-packages.ts";

const EVERYTHING = join(ROOT, "node_modules/@modelcontextprotocol/server-everything/dist/index.js");
const TASK_OF_CHILD = `${ERRAND} one: count the lines.`;
const AGENT = {
  subagent_type: "general-purpose",
  description: "Count",
  prompt: TASK_OF_CHILD,
  run_in_background: false,
};

/** Does its work in a file, and reports what it was shown. */
const counting = (request, step) =>
  step === 0
    ? bash("echo $PPID > pid; seq 42 | wc -l | tee counted")
    : { text: `There are ${lastText(request).trim()} lines.` };
const AWAIT_COUNT = bash("until [ -s counted ]; do sleep 0.1; done; cat counted");
const AWAIT_CHILD = bash("while kill -0 $(cat pid) 2> /dev/null; do sleep 0.1; done; sleep 1");

/** `gets` is in what the model is sent. `varying` matches ids and times in the tools' results. */
const CASES = [
  {
    name: "pi-subagents",
    parent: [call("subagent", { agent: "delegate", task: TASK_OF_CHILD, async: false })],
    gets: "There are 42 lines.",
  },
  {
    name: "pi-subagents",
    title: "in the background",
    parent: [call("subagent", { agent: "delegate", task: TASK_OF_CHILD, async: true })],
    gets: "There are 42 lines.",
  },
  {
    name: "@tintinweb/pi-subagents",
    parent: [call("Agent", AGENT)],
    gets: "There are 42 lines.",
    varying: /\d+\.\d+k?/g,
  },
  {
    name: "@baochunli/pi-collaborating-agents",
    parent: [call("subagent", { task: TASK_OF_CHILD, sessionControl: false }), AWAIT_COUNT, AWAIT_CHILD],
    gets: "42\n",
    varying: /ID: \w+/g,
  },
  {
    name: "@juicesharp/rpiv-advisor",
    prepare: (box) => box.write(join(box.home, ".config/rpiv-advisor/advisor.json"), { modelKey: "scripted/model" }),
    parent: [call("advisor", {}), { text: "Count them twice." }],
    gets: "Count them twice.",
  },
  {
    name: "@juicesharp/rpiv-todo",
    parent: [call("todo", { action: "create", subject: "Count" }), call("todo", { action: "list" })],
    gets: "[pending] #1 Count",
  },
  {
    name: "pi-mcp-adapter",
    prepare: (box) =>
      box.write(".mcp.json", { mcpServers: { everything: { command: STOCK_NODE, args: [EVERYTHING, "stdio"] } } }),
    parent: [
      call("mcp", { connect: "everything" }),
      call("mcp", { tool: "everything_get-sum", args: '{"a":40,"b":2}' }),
    ],
    gets: "The sum of 40 and 2 is 42.",
  },
  {
    name: "pi-web-access",
    // Its defaults ask hosted search engines, and open a browser. Here a SearXNG on the scripted server answers.
    prepare: (box) =>
      box.write(join(box.home, ".pi/web-search.json"), {
        provider: "searxng",
        searxngBaseUrl: box.server.url,
        workflow: "none",
        ssrf: { allowRanges: ["127.0.0.1/32"] },
      }),
    pages: {
      "/search?q=dates&format=json": { results: [{ title: "Dates", url: "http://127.0.0.1/", content: "Sweet." }] },
    },
    parent: [call("web_search", { query: "dates", provider: "searxng" })],
    gets: "Sweet.",
    varying: /responseId:? "\w+"/g,
  },
  {
    name: "@aliou/pi-processes",
    parent: [
      call("process", { action: "start", name: "count", command: "seq 42 | wc -l > counted; exec sleep 600" }),
      AWAIT_COUNT,
    ],
    gets: "42\n",
    varying: /proc_\w+|pid \d+/g,
  },
  {
    name: "pi-prompt-template-model",
    prepare: (box) => box.config("prompts/tally.md", "---\nmodel: scripted/model\n---\nTally up $@ now."),
    prompt: "/tally the dates",
    parent: [bash("echo tallied")],
    gets: "Tally up the dates now.",
  },
];

beforeAll(installPackages, 600_000);

/** With the package where `pi install` puts it. Only stock pi has a `pi` on its PATH. */
async function play({ name, parent, child = counting, prepare, prompt = TASK, ...server }, stock) {
  const settings = { packages: [`npm:${name}@${VERSIONS[name]}`], defaultProvider: "scripted", defaultModel: "model" };
  const box = await scenario({ ...server, settings, script: family(parent, child) });
  symlinkSync(CACHE, join(box.agentDir, "npm"));
  prepare?.(box);
  const command = box.write("../stock/pi", `#!/bin/sh\nexec "${STOCK_NODE}" "${STOCK_PI}" "$@"\n`);
  chmodSync(command, 0o755);
  const PATH = [...(stock ? [dirname(command)] : []), dirname(STOCK_NODE), box.env.PATH].join(delimiter);
  const env = { ...PI_DOCS, ...fence(box), PATH, PI_HEADLESS_ENGINE: undefined };
  return { ...box, result: await box.run([prompt], { stock, node: STOCK_NODE, env }) };
}

function observe({ result, server, root }, varying = /^$/g) {
  const offered = (request) => request?.body.tools;
  const results = result.results.map(({ isError, text }) => ({ isError, text: text.replace(varying, "") }));
  const [parents, childs] = [server.requests[0], server.requests.find(isChilds)];
  return neutral({ code: result.code, results, tools: offered(parents), childsTools: offered(childs) }, root);
}

const allSent = ({ server }) => server.requests.flatMap(({ body }) => body.messages.map(textOf)).join("\n");

for (const { title = "", gets, varying, ...setup } of CASES) {
  test(`${setup.name} ${title}`.trim(), async () => {
    const [ours, stock] = await Promise.all([play(setup, false), play(setup, true)]);

    expect(allSent(stock), stock.result.stderr + JSON.stringify(stock.result.results)).toContain(gets);
    expect(allSent(ours), ours.result.stderr + JSON.stringify(ours.result.results)).toContain(gets);
    expect(observe(ours, varying)).toEqual(observe(stock, varying));
    expect(ours.result.results.filter(({ isError }) => isError)).toEqual([]);
    expect(ours.result.settled).toMatchObject({ outcome: "completed", engine: NEWER_PI });
    expect(ours.result.settled.totals.tokens.total).toBe(tokensOf(ours.server.requests));
  });
}

test("@tintinweb/pi-subagents finishes an errand that is longer than the window", async () => {
  const { result, server } = await play({
    name: "@tintinweb/pi-subagents",
    window: 24_000,
    model: { contextWindow: 24_000, maxTokens: 1000 },
    parent: [call("Agent", AGENT)],
    child: (_request, step) => (step < 12 ? bash(`seq ${step + 10}000 ${step + 11}999`) : { text: "All counted." }),
  });

  expect(result.results[0].text).toContain("All counted.");
  expect(childEvents(result, "context_pruned").length).toBeGreaterThan(0);
  expect(server.requests.filter(({ overflowed }) => overflowed)).toEqual([]);
  expect(result.settled.totals.tokens.total).toBe(tokensOf(server.requests));
});

test("pi-subagents' background mode reaches a --base-url server with its key", async () => {
  const key = "sk-0f1e2d3c4b5a69788796a5b4c3d2e1f0";
  const parent = [call("subagent", { agent: "delegate", task: TASK_OF_CHILD, async: true })];
  const box = await scenario({ script: family(parent, counting) });
  box.config("models.json", { providers: {} });
  const server = ["--base-url", box.server.url, "--model", "local", "--api-key", key];
  const extension = ["-e", join(CACHE, "node_modules/pi-subagents")];
  const run = await box.exec(["--mode", "json", ...server, ...extension, TASK], { env: fence(box) });

  expect(allSent(box), run.stderr + JSON.stringify(run.results)).toContain("There are 42 lines.");
  expect(new Set(box.server.requests.map(({ headers }) => headers.authorization))).toEqual(new Set([`Bearer ${key}`]));
  expect(run.settled.totals.tokens.total).toBe(tokensOf(box.server.requests));
});
