import { readdirSync, readFileSync } from "node:fs";
import { delimiter, join, relative } from "node:path";
import { textOf } from "../../scripts/scripted/chat.ts";
import { makeBuiltinSafe } from "../../src/tools/builtins.ts";
import { SEARCH_PROGRAMS } from "../support/install-node.ts";
import { PI_PACKAGE, scenario } from "../support/sandbox.ts";

export const EVERY_TOOL = ["--tools", "read,bash,edit,write,grep,find,ls"];
export const WITH_SEARCH = { PATH: [SEARCH_PROGRAMS, process.env.PATH].join(delimiter) };

export const use = (name, args) => ({ name, args });
export const replace = (path, oldText, newText) => use("edit", { path, edits: [{ oldText, newText }] });

/** A scenario whose model makes all of `calls` in one reply. */
export const oneReply = (calls, more = {}) => scenario({ script: [{ calls }], ...more });

/** The results as the model got them, in the order of its calls. */
export const told = (box) =>
  box.server.requests
    .at(-1)
    .body.messages.filter(({ role }) => role === "tool")
    .map(textOf);

export const filesIn = (folder) =>
  Object.fromEntries(
    readdirSync(folder, { recursive: true, withFileTypes: true })
      .filter((entry) => entry.isFile())
      .map((entry) => join(entry.parentPath, entry.name))
      .map((file) => [relative(folder, file), readFileSync(file, "utf8")]),
  );

const fromPi = (name) => import(join(PI_PACKAGE, `dist/core/tools/${name}.js`));

/** The engine's own `write` or `edit`, made safe, to be called in this process. It resolves with the result's text. */
export async function builtIn(name, cwd) {
  const pi = Object.assign({}, ...(await Promise.all([name, "edit-diff", "path-utils"].map(fromPi))));
  const tool = (pi.createWriteToolDefinition ?? pi.createEditToolDefinition)(cwd);
  makeBuiltinSafe(tool, { pi, cwd, emit: () => {} } as never);
  return async (args) => (await tool.execute("id", args)).content[0].text;
}
