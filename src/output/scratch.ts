import { existsSync, mkdirSync, mkdtempSync } from "node:fs";
import { homedir, tmpdir } from "node:os";
import { join, relative, resolve } from "node:path";
import { warn } from "./streams.ts";

const workFolder = process.cwd();
let folder: string | undefined;

const isInWorkFolder = (path: string): boolean => !relative(workFolder, path).startsWith("..");

function create(): string | undefined {
  const parents = [resolve(tmpdir()), "/tmp", "/var/tmp", "/dev/shm", homedir()];
  // A verifier may look at the work folder, so it is the last resort.
  for (const parent of parents.toSorted((a, b) => Number(isInWorkFolder(a)) - Number(isInWorkFolder(b)))) {
    try {
      // The name is short because every marker in the context repeats it.
      return mkdtempSync(join(parent, "pi-"));
    } catch {}
  }
  warn("no temporary folder is writable, so long output and pruned text are not kept in files; set TMPDIR");
  return undefined;
}

/** A path in this run's private folder, which is made on first use and outlives the run. */
export function scratchPath(name: string): string | undefined {
  folder ??= create();
  if (folder && !existsSync(folder)) {
    // The model may have emptied the temporary folder.
    try {
      mkdirSync(folder, { recursive: true, mode: 0o700 });
    } catch {
      folder = create();
    }
  }
  return folder && join(folder, name);
}
