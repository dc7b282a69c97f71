/** `npm run take-pi -- VERSION` makes that release the newer engine. Further arguments go to vitest. */
import { spawnSync } from "node:child_process";
import { compare } from "./classified.ts";
import { deriveOnlyNewer } from "./derive.ts";

const PACKAGES = ["pi-agent-core", "pi-ai", "pi-coding-agent"];
/** The tests that run the release's own command beside ours, and those of what we assume about its inside. */
const COMPARISONS = ["test/drop-in/", "test/newer/", "test/providers/healthy", "test/providers/sdk-variables"];
const ASSUMPTIONS = ["test/engine/contract", "test/engine/projection"];

const failures: string[] = [];

function passes(step: string, cure: string, command: string, ...args: string[]): boolean {
  console.log(`\n== ${step}`);
  const { status } = spawnSync(command, args, { stdio: "inherit" });
  if (status !== 0) failures.push(`${step} failed. ${cure}`);
  return status === 0;
}

function classify(): void {
  console.log("\n== What only the newer pi has");
  const derived = deriveOnlyNewer();
  const { unclassified, gone } = compare(derived);
  for (const [kind, names] of Object.entries(derived)) console.log(`${kind}: ${names.length}`);
  if (gone.length > 0) console.log(`Listed, but not in this release:\n  ${gone.join("\n  ")}`);
  if (unclassified.length === 0) return;
  failures.push(
    `Nobody has classified these:\n  ${unclassified.join("\n  ")}\n` +
      "Add each to src/engine/choice/only-newer.ts if a run that uses it needs the newer pi, and else to " +
      "scripts/take-pi/classified.ts. A flag also needs a row in src/config/options.ts, and an API a scripted " +
      "server in test/providers/apis.",
  );
}

/** Goes as far as it can, so that one run shows all that there is to do. */
function take(version: string, forVitest: string[]): void {
  const wanted = PACKAGES.map((name) => `@earendil-works/${name}@${version}`);
  // The project's own install script would build before the patches have been looked at.
  const install = ["install", "--save-dev", "--save-exact", "--ignore-scripts", "--no-audit", "--no-fund", ...wanted];
  if (!passes("The install", "Check that the registry has this version.", "npm", ...install)) return;
  classify();
  passes("The type check", "Fit src/engine or src/shapes/types.ts to the new types.", "npm", "run", "-s", "typecheck");
  if (!passes("The build", "Fit the patch or the lazy import that it names.", "npm", "run", "-s", "build")) return;
  const vitest = ["vitest", "run", ...forVitest];
  const cure = "Follow the release, or add the difference to docs/differences.md.";
  passes(
    "The check of pi's inside",
    "Fit the code that relies on it.",
    "npx",
    ...vitest,
    "--project=main",
    ...ASSUMPTIONS,
  );
  passes("The comparison with pi", cure, "npx", ...vitest, "--project=newer", ...COMPARISONS);
}

const [version, ...forVitest] = process.argv.slice(2);
if (version && /^(latest|\d+\.\d+\.\d+)$/.test(version)) take(version, forVitest);
else failures.push("Name the release: npm run take-pi -- 1.12.0, or latest.");
console.log(`\n${failures.join("\n\n") || `pi ${version} is the newer engine. Update its version in the docs.`}`);
process.exitCode = failures.length > 0 ? 1 : 0;
