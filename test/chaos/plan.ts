/** Turns a seed into a run: a window, a server's habits, and a script of work with faults in between. */
import { between, pick, SAMPLE_KINDS, sample, seeded } from "../../scripts/scripted/samples.ts";
import { SCRIPTED_SUMMARY } from "../../scripts/scripted/server.ts";
import { BROKEN_ARGUMENTS, EMPTY_REPLIES, httpError, PASSING_FAULTS, STALLS } from "../faults/support/replies.ts";
import { bash, call } from "../support/sandbox.ts";

export const FINAL_ANSWER = "The total is in answer.txt.";
export const KEPT = "a day's work\n";

const MOST_TURNS = 24;
const OVERSTATED_WINDOW = 262_144;

/** Mixed line ends and characters that a loose match would flatten. Each turn may tick its own slot. */
export const LEDGER = Array.from(
  { length: MOST_TURNS },
  (_line, turn) => `x² “slot ${turn}” open  ${turn % 3 ? "\n" : "\r\n"}`,
).join("");

const chance = (random, share) => random() < share;
const anyOf = (random, table) => pick(random, Object.values(table));

/** Each kind of work takes the plan so far, and returns the model's reply for one turn. */
function workFor(random, plan, turn) {
  const text = (low, high) => sample(pick(random, SAMPLE_KINDS), between(random, low, high), between(random, 0, 1e6));
  const input = (content) => {
    const name = `input-${Object.keys(plan.inputs).length}.txt`;
    plan.inputs[name] = content;
    return name;
  };
  const write = () => {
    const path = `output-${turn}.txt`;
    plan.outputs[path] = text(200, 9000);
    return call("write", { path, content: plan.outputs[path] });
  };
  const everyday = [
    () => bash(`cat ${input(text(500, 8000))}`),
    () => call("read", { path: input(text(500, 8000)) }),
    () => ({ ...bash("true"), text: text(1000, 6000), thinking: text(10, 2000) }),
    write,
    () =>
      call("edit", { path: "ledger.txt", edits: [{ oldText: `slot ${turn}” open`, newText: `slot ${turn}” done` }] }),
  ];
  const awkward = [
    () => bash(`cat ${input(text(30_000, 70_000))}`),
    () => bash(`tr -d '\\n' < ${input(text(60_000, 70_000))}; echo`),
    () => ({ calls: [0, 1, 2, 3].flatMap(() => bash(`cat ${input(text(3000, 12_000))}`).calls) }),
    () =>
      call("edit", { path: "ledger.txt", edits: [{ oldText: `slot ${turn}" open`, newText: `slot ${turn}” done` }] }),
    () => call("write", anyOf(random, BROKEN_ARGUMENTS), { finish: pick(random, ["tool_calls", "stop", "length"]) }),
    () => call("read", { path: "/dev/zero" }),
    () => bash("echo dying; kill -KILL $$"),
    () => bash('rm -rf "$TMPDIR"/*'),
    () => ({ ...bash("true"), keepOpen: true }),
  ];
  const lasting = [
    () => bash("sleep 120 & echo $! >> services.pid"),
    () => bash("echo $$ >> commands.pid; exec sleep 120"),
  ];
  if (plan.leavesProcesses && chance(random, 0.06)) return pick(random, lasting)();
  return pick(random, chance(random, 0.6) ? everyday : awkward)();
}

/** At most three faults in a row, since a fourth empty reply rightly fails the run. */
function faultsBeforeTurn(random) {
  const count = chance(random, 0.35) ? between(random, 1, 3) : 0;
  return Array.from({ length: count }, () => {
    if (chance(random, 0.04)) return anyOf(random, STALLS);
    return anyOf(random, chance(random, 0.7) ? PASSING_FAULTS : EMPTY_REPLIES);
  });
}

function summariser(random) {
  const failures = [
    httpError(500, "No summary today"),
    httpError(400, "Bad request"),
    {},
    { text: "## Progress\nCut o", finish: "length" },
    { text: "## Progress\nCut o", ending: (response) => response.destroy() },
    { text: sample("prose", 40_000) },
    STALLS["only ping comments"],
  ];
  const failing = pick(random, [0, 0.5, 1]);
  const replies = Array.from({ length: 16 }, () =>
    chance(random, failing) ? pick(random, failures) : { text: SCRIPTED_SUMMARY },
  );
  return (_request, step) => replies[step % replies.length];
}

export function planFor(seed, { leavesProcesses }) {
  const random = seeded(seed);
  const plan = { leavesProcesses, inputs: { "keep.txt": KEPT, "ledger.txt": LEDGER }, outputs: {} };
  const turns = between(random, 8, MOST_TURNS);
  const replies = Array.from({ length: turns }, (_reply, turn) => [
    ...faultsBeforeTurn(random),
    workFor(random, plan, turn),
  ]).flat();
  const window = pick(random, [4096, 8192, 8192, 16_384, 32_768]);
  const server = {
    window,
    model: { contextWindow: chance(random, 0.25) ? OVERSTATED_WINDOW : window },
    checksMaxTokens: chance(random, 0.25),
    reportUsage: chance(random, 0.15) ? () => undefined : undefined,
    summary: summariser(random),
  };
  const args = [
    "--stall-timeout",
    "3",
    "--bash-timeout",
    "1",
    ...(chance(random, 0.3) ? ["--compact-at-tokens", "0"] : []),
  ];
  return { ...plan, random, turns, replies, server, args };
}
