/** `npm run bench`: compares pi-headless with both pis. The tables of docs/benchmarks.md go to stdout. */
import yargs from "yargs";
import { hideBin } from "yargs/helpers";
import { baseline, FLOOR, HEADLESS, HEADLESS_NEWER, install, NEW_PI, OLD_PI } from "./runners.ts";
import { compareSpeed } from "./speed.ts";
import { WORKLOADS } from "./workloads.ts";

const TABLES = [{ id: "speed" }, { id: "processed" }, { id: "finished" }];

/** An option that takes some of the items by id, and the first `usual` of them by default. */
function someOf<Item extends { id: string }>(items: Item[], kind: string, usual = items.length) {
  const ids = items.map((item) => item.id);
  const coerce = (list: string | string[]): Item[] => {
    const chosen = String(list).split(",");
    const unknown = chosen.find((id) => !ids.includes(id));
    if (unknown !== undefined) throw new Error(`There is no ${kind} "${unknown}". Choose from ${ids.join(", ")}.`);
    return items.filter((item) => chosen.includes(item.id));
  };
  const describe = `Some of ${ids.join(", ")}, comma-separated`;
  return { type: "string", describe, default: ids.slice(0, usual).join(","), coerce } as const;
}

function positiveCount(count: number): number {
  if (!Number.isInteger(count) || count < 1) throw new Error("--repeats takes a whole number, 1 or more.");
  return count;
}

const options = await yargs(hideBin(process.argv))
  .scriptName("npm run bench --")
  .options({
    tables: someOf(TABLES, "table", 2),
    workloads: someOf(WORKLOADS, "workload"),
    runners: someOf([HEADLESS, HEADLESS_NEWER, NEW_PI, OLD_PI, FLOOR], "runner"),
    baseline: { type: "string", describe: "Another built file, to run beside this one", coerce: baseline },
    repeats: { type: "number", describe: "Runs of each workload, in place of its own 1 to 9", coerce: positiveCount },
  })
  .strict()
  .version(false)
  .parseAsync();

const runners = options.baseline ? options.runners.toSpliced(2, 0, options.baseline) : options.runners;
const agents = runners.filter((runner) => runner !== FLOOR);
const wants = (table: string): boolean => options.tables.some(({ id }) => id === table);
// Loading the tokenizer takes seconds, which the first table can do without.
const scenarios = () => import("./survival.ts");

install();
if (wants("speed")) await compareSpeed(options.workloads, runners, options.repeats);
if (wants("processed")) await (await scenarios()).compareProcessing(agents);
if (wants("finished")) await (await scenarios()).compareSurvival(agents);
