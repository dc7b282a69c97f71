import { readdirSync, readFileSync } from "node:fs";
import { join, relative } from "node:path";
import { sandbox, scenario, TASK } from "../support/sandbox.ts";

export const IN_PLACE = "--replay-in-place";

/** In a sandbox that has no model, server or key. */
export const replayIn = (box, session, args = [], options = {}) =>
  box.exec(["--print", "--mode", "json", "--session-dir", box.sessions, "--replay", session, ...args], options);

/** Every file below a folder. `work` is written as WORK, so that files which name their own folder compare. */
export const filesIn = (folder, work = folder) =>
  Object.fromEntries(
    readdirSync(folder, { recursive: true, withFileTypes: true })
      .filter((entry) => entry.isFile())
      .map((entry) => join(entry.parentPath, entry.name))
      .map((path) => [relative(folder, path), readFileSync(path, "utf8").replaceAll(work, "WORK")]),
  );

/** Runs a script, and makes a fresh copy of the starting files. `script` and `args` are given the recorder. */
export async function record({ script, files = {}, args = () => [TASK], options = {}, ...server }) {
  const replies = [];
  const [recorder, copy] = [await scenario({ script: replies, ...server }), sandbox()];
  for (const box of [recorder, copy]) for (const [path, text] of Object.entries(files)) box.write(path, text);
  replies.push(...script(recorder));
  const recorded = await recorder.run(args(recorder), options);
  const [session] = recorder.sessionFiles();
  return { recorder, recorded, copy, session, replay: (more, how) => replayIn(copy, session, more, how) };
}
