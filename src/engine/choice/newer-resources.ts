/** Finds the packages, extensions, templates and context files that were made for the newer pi. None of them is run. */
import { existsSync, readFileSync, statSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import type { CommandLine } from "../../config/command-line.ts";
import { foldersUpFrom, inAgentDir, inProjectDir } from "../../config/paths.ts";
import { MEGABYTE } from "../../util/text.ts";
import type { Settings } from "../startup/settings.ts";
import { trustsProject } from "../startup/trust.ts";
import { newerApiIn } from "./only-newer.ts";

const NEWER_IMPORT = /\b(?:from|import|require)\s*\(?\s*["'](@earendil-works\/[^"']+)/;
const RELATIVE_IMPORT = /\b(?:from|import|require)\s*\(?\s*["'](\.{1,2}\/[^"']*)/g;
const TEMPLATE_DEFAULT = /\$\{(\d+|@|ARGUMENTS):-/;
/** Larger files are bundles or data. */
const LARGEST_SOURCE = 8 * MEGABYTE;

function textOf(path: string): string {
  const stats = statSync(path, { throwIfNoEntry: false });
  return stats?.isFile() && stats.size <= LARGEST_SOURCE ? readFileSync(path, "utf8") : "";
}

const spellingsOf = (path: string): string[] => [
  ...["", ".ts", ".js", "/index.ts", "/index.js"].map((ending) => path + ending),
  path.replace(/\.js$/, ".ts"),
];

/** Looks at the extension's entry, and at the files of its own that it imports. */
function newerInExtension(entry: string): string | undefined {
  const files = new Set(spellingsOf(entry));
  for (const file of files) {
    const text = existsSync(file) ? textOf(file) : "";
    const imported = NEWER_IMPORT.exec(text)?.[1];
    if (imported) return `the import of ${imported} in ${file}`;
    // An extension need import nothing, so its use of the newer API counts too.
    const used = text && newerApiIn(text);
    if (used) return `${used} in the extension ${file}`;
    for (const [, path = ""] of text.matchAll(RELATIVE_IMPORT)) {
      for (const spelling of spellingsOf(resolve(dirname(file), path))) files.add(spelling);
    }
  }
  return undefined;
}

/** The newer pi installs npm packages in the agent folder, where the older does not look. */
function isNewerPackage(entry: NonNullable<Settings["packages"]>[number]): boolean {
  const source = typeof entry === "string" ? entry : entry?.source;
  const name = /^npm:\s*(@?[^@]+)/.exec(source)?.[1];
  return Object(entry).autoload !== undefined || (!!name && existsSync(inAgentDir("npm/node_modules", name)));
}

export async function newerResources(
  commandLine: CommandLine,
  cwd: string,
  user: Settings,
  project: Settings,
): Promise<{ packages: string[]; files: string[] }> {
  const { flags } = commandLine;
  const folders = flags["no-context-files"] ? [] : [inAgentDir(), ...foldersUpFrom(cwd)];
  const files = folders.map((folder) => join(folder, "AGENTS.override.md")).filter((path) => existsSync(path));
  const configured = [user.packages ?? [], project.packages ?? []].flat();
  const packages = configured.filter(isNewerPackage).map((entry) => `the package ${Object(entry).source ?? entry}`);

  const trusted = trustsProject(commandLine, cwd);
  const mayHaveMore = (["extensions", "prompts"] as const).some(
    (kind) => user[kind] ?? project[kind] ?? (existsSync(inAgentDir(kind)) || existsSync(inProjectDir(cwd, kind))),
  );
  if (packages.length > 0 || !(mayHaveMore || configured.length > 0 || flags.extension || flags["prompt-template"])) {
    return { packages, files };
  }
  const { findResources } = await import("../mariozechner/resources.ts");
  const { extensions, templates, uninstalled } = await findResources(commandLine, cwd, trusted);
  files.push(...uninstalled.map((source) => `the package ${source}`));
  const withDefaults = templates.filter((path) => TEMPLATE_DEFAULT.test(textOf(path)));
  files.push(...extensions.flatMap((path) => newerInExtension(path) ?? []));
  return { packages, files: [...files, ...withDefaults.map((path) => `a default value in the template ${path}`)] };
}
