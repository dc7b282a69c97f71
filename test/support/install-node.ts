import { execFileSync } from "node:child_process";
import { fileURLToPath } from "node:url";
import { install } from "../../bench/runners.ts";

const inProject = (path) => fileURLToPath(new URL(`../../${path}`, import.meta.url));

/** Holds ripgrep and fd, which pi's grep and find run. */
export const SEARCH_PROGRAMS = inProject(".cache/search/bin");

export function setup() {
  install();
  execFileSync("bash", [inProject("scripts/conda.sh"), inProject(".cache/search"), "ripgrep", "fd-find"]);
}
