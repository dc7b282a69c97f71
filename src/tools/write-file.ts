/**
 * A write that fails leaves things as they were. It works in place and undoes itself, since a copy that is renamed
 * would lose the file's hard links, owner and attributes, could not replace a bind mount, and would need twice the room.
 */
import * as fs from "node:fs";
import { dirname } from "node:path";
import { attempt } from "../util/attempt.ts";
import { messageOf } from "../util/errors.ts";

/** Steps that take back what has been done, to be run last to first. */
type Undo = (() => void)[];

/** Outermost first. */
const missingFolders = (folder: string): string[] =>
  fs.existsSync(folder) ? [] : [...missingFolders(dirname(folder)), folder];

function writeRange(fd: number, bytes: Buffer, range: { at: number; end: number }): void {
  while (range.at < range.end) range.at += fs.writeSync(fd, bytes, range.at, range.end - range.at, range.at);
}

/** Undefined for a file that may only be written. */
function readStart(path: string, length: number): Buffer | undefined {
  let fd: number;
  try {
    fd = fs.openSync(path, "r");
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "EACCES") return undefined;
    throw error;
  }
  try {
    const start = Buffer.allocUnsafe(length);
    return start.subarray(0, fs.readSync(fd, start, 0, length, 0));
  } finally {
    fs.closeSync(fd);
  }
}

/** What needs new room goes first, so that a full disk shows before any old byte is touched. */
function overwrite(path: string, fd: number, bytes: Buffer, before: fs.Stats, undo: Undo): void {
  const shared = Math.min(before.size, bytes.length);
  const old = readStart(path, shared);
  const added = { at: shared, end: bytes.length };
  const replaced = { at: 0, end: shared };
  undo.push(() => {
    if (added.at === shared && replaced.at === 0) return;
    if (added.at > shared) fs.ftruncateSync(fd, before.size);
    if (replaced.at > 0 && !old) throw new Error("its old text could not be read");
    if (old) writeRange(fd, old, { at: 0, end: Math.min(replaced.at, old.length) });
    // Only the owner may set the times.
    if ([0, before.uid].includes(process.geteuid?.() ?? 0)) fs.futimesSync(fd, before.atime, before.mtimeMs / 1000);
  });
  // A network file system reports a full disk as a descriptor is closed, and `fd` must outlast that.
  const writer = fs.openSync(path, fs.constants.O_WRONLY);
  try {
    writeRange(writer, bytes, added);
    writeRange(writer, bytes, replaced);
  } finally {
    fs.closeSync(writer);
  }
  if (before.isFile() && bytes.length <= before.size) fs.ftruncateSync(fd, bytes.length);
}

/** `before` is undefined where nothing is at `path`, or only a link to nothing. */
export function writeOrLeave(path: string, bytes: Buffer, before: fs.Stats | undefined): void {
  const undo: Undo = [];
  let fd: number | undefined;
  try {
    if (before) {
      fd = fs.openSync(path, fs.constants.O_WRONLY);
      overwrite(path, fd, bytes, before, undo);
    } else {
      for (const folder of missingFolders(dirname(path)))
        undo.push(() => fs.existsSync(folder) && fs.rmdirSync(folder));
      fs.mkdirSync(dirname(path), { recursive: true });
      undo.push(() => fs.existsSync(path) && fs.unlinkSync(fs.realpathSync(path)));
      fs.writeFileSync(path, bytes);
    }
  } catch (error) {
    try {
      for (const step of undo.reverse()) step();
    } catch (failure) {
      throw new Error(`${messageOf(error)}. ${path} may be damaged, as the undoing failed too: ${messageOf(failure)}`);
    }
    throw error;
  } finally {
    // The outcome is settled by now.
    attempt(() => fd !== undefined && fs.closeSync(fd));
  }
}
