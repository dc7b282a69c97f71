/** `npm run bench`: compares pi-headless with both pis. Results go to stdout as Markdown. */
import yargs from "yargs";
import { hideBin } from "yargs/helpers";
import { FLOOR, HEADLESS, install, NEW_PI, OLD_PI } from "./runners.ts";
import { compareSpeed } from "./speed.ts";
import { WORKLOADS } from "./workloads.ts";

const AGENTS = [HEADLESS, OLD_PI, NEW_PI];

/** An option that takes some of the items by id, and all of them by default. */
function someOf<Item extends { id: string }>(items: Item[], kind: string) {
  const ids = items.map((item) => item.id);
  const coerce = (list: string | string[]): Item[] => {
    const chosen = String(list).split(",");
    const unknown = chosen.find((id) => !ids.includes(id));
    if (unknown !== undefined) throw new Error(`There is no ${kind} "${unknown}". Choose from ${ids.join(", ")}.`);
    return items.filter((item) => chosen.includes(item.id));
  };
  return { type: "string", describe: `The ${kind}s, comma-separated`, default: ids.join(","), coerce } as const;
}

function positiveCount(count: number): number {
  if (!Number.isInteger(count) || count < 1) throw new Error("--repeats takes a whole number, 1 or more.");
  return count;
}

await yargs(hideBin(process.argv))
  .scriptName("npm run bench --")
  .command(
    "$0",
    "Measure time, memory and output",
    (command) =>
      command.options({
        workloads: someOf(WORKLOADS, "workload"),
        runners: someOf([...AGENTS, FLOOR], "runner"),
        repeats: { type: "number", describe: "Runs of each, in place of 3 to 15 by workload", coerce: positiveCount },
      }),
    async ({ workloads, runners, repeats }) => {
      install();
      await compareSpeed(workloads, runners, repeats);
    },
  )
  .command(
    "scenarios",
    "Run the context scenarios",
    (command) => command.options({ runners: someOf(AGENTS, "runner") }),
    async ({ runners }) => {
      install();
      // Loading the tokenizer takes a second, which the other mode can do without.
      const { compareSurvival } = await import("./survival.ts");
      await compareSurvival(runners);
    },
  )
  .strict()
  .version(false)
  .parseAsync();
