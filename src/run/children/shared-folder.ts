/** The folder through which programs that extensions start find this runner, and the run that they belong to. */

import { mkdirSync, renameSync, writeFileSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { PARENT_FILE, type ParentRun } from "../../config/parent-run.ts";
import { PARENT_VARIABLE, programFolder } from "../../config/task-environment.ts";
import { piCommand, piPackageFiles } from "../../engine/extensions/pi-package.ts";
import { shellWord } from "../../util/text.ts";

/** Where a program is looked for when PATH is unset. */
const DEFAULT_PATH = "/usr/local/bin:/usr/bin:/bin";

export function fillSharedFolder(folder: string, engine: string): void {
  const command = [process.execPath, piCommand(folder, engine)].map(shellWord).join(" ");
  const files = piPackageFiles(folder, engine);
  files.set(join(programFolder(folder), "pi"), `#!/bin/sh\nexec ${command} "$@"`);
  for (const [path, text] of files) {
    mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
    writeFileSync(path, `${text}\n`, { mode: 0o700 });
  }
}

/** Through a rename, since a child may be reading it. */
export function describeParent(folder: string, parent: ParentRun): void {
  const path = join(folder, PARENT_FILE);
  writeFileSync(`${path}.draft`, JSON.stringify(parent));
  renameSync(`${path}.draft`, path);
}

/** Extensions start `pi`, or what they take this process's own script to be. */
export function leadExtensionsTo(folder: string, engine: string): void {
  const others = (process.env.PATH ?? DEFAULT_PATH).split(delimiter).filter((entry) => entry !== programFolder(folder));
  process.env.PATH = [programFolder(folder), ...others].join(delimiter);
  process.env[PARENT_VARIABLE] = folder;
  process.argv[1] = piCommand(folder, engine);
}
