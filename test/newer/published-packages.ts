/** The published packages that are tested, installed as pi does it but without their install scripts. */
import { execFile } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { ROOT } from "../support/sandbox.ts";

export const VERSIONS = {
  "@aliou/pi-processes": "0.12.0",
  "@baochunli/pi-collaborating-agents": "0.4.6",
  "@juicesharp/rpiv-advisor": "2.11.0",
  "@juicesharp/rpiv-todo": "2.11.0",
  "@tintinweb/pi-subagents": "0.19.0",
  "pi-mcp-adapter": "2.36.0",
  "pi-prompt-template-model": "0.12.2",
  "pi-subagents": "0.88.1",
  "pi-web-access": "0.28.0",
};

export const CACHE = join(ROOT, ".cache/packages");

export async function installPackages() {
  const manifest = JSON.stringify({ private: true, dependencies: VERSIONS });
  const installed = join(CACHE, "installed.json");
  if (existsSync(installed) && readFileSync(installed, "utf8") === manifest) return;
  mkdirSync(CACHE, { recursive: true });
  writeFileSync(join(CACHE, "package.json"), manifest);
  const flags = ["--ignore-scripts", "--legacy-peer-deps", "--no-audit", "--no-fund"];
  await promisify(execFile)("npm", ["install", "--prefix", CACHE, ...flags]);
  writeFileSync(installed, manifest);
}
