import { expect, test } from "vitest";
import { parseArgs } from "../../node_modules/@mariozechner/pi-coding-agent/dist/cli/args.js";
import { between, pick, seeded } from "../../scripts/scripted/samples.ts";
import { parseCommandLine } from "../../src/cli/parse.ts";
import { commaList } from "../../src/config/command-line.ts";
import { PI_FLAGS } from "../../src/config/options.ts";

const VALUES = ["007", "1e3", "true", "", "a=b", '"quoted"', "--help", "-x", "- item", "--", "---", "@file", "a, b"];
const LOOSE_WORDS = [
  "007",
  "false",
  "two words",
  "a=b",
  "'quoted'",
  "@notes.txt",
  "--plan",
  "--plan=deep",
  "--no-plan",
];

/** Our flags under the names that pi's parser gives them. */
const RENAMED = { extension: "extensions", skill: "skills", "prompt-template": "promptTemplates", theme: "themes" };
const piName = (flag) => RENAMED[flag] ?? flag.replace(/-(.)/g, (_, letter) => letter.toUpperCase());

const STOCK_FLAGS = Object.entries(PI_FLAGS).filter(
  ([name]) => parseArgs([`--${name}`, "value"]).unknownFlags.size === 0,
);

function randomWords(random) {
  if (random() < 0.3) return [pick(random, LOOSE_WORDS)];
  const [name, { kind, short }] = pick(random, STOCK_FLAGS);
  const flag = short && random() < 0.5 ? short : `--${name}`;
  const values = { mode: ["json", "text", "other"], thinking: ["off", "high", "other"] }[name] ?? VALUES;
  return kind === "switch" || kind === "optional" ? [flag] : [flag, pick(random, values)];
}

function inPiTerms({ flags, messages, files, extensionFlags }) {
  const named = Object.fromEntries(Object.entries(flags).map(([flag, value]) => [piName(flag), value]));
  const lists = { tools: commaList(flags.tools), models: commaList(flags.models) };
  const listModels = named.listModels === "" || named.listModels;
  return { ...named, ...lists, listModels, messages, fileArgs: files, unknownFlags: extensionFlags };
}

test("seeded awkward command lines parse as in stock pi", () => {
  const random = seeded(1);
  for (let round = 0; round < 2000; round++) {
    const argv = Array.from({ length: between(random, 1, 8) }, () => randomWords(random)).flat();
    const { diagnostics: _, ...stock } = parseArgs(argv);

    expect(inPiTerms(parseCommandLine(argv, {})), JSON.stringify(argv)).toEqual({
      ...stock,
      models: stock.models?.filter(Boolean),
    });
  }
});
