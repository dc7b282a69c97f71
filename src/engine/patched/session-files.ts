import { Claim } from "../../session/claim.ts";
import { SessionWriter } from "../../session/writer.ts";
import type { FileEntry } from "../../shapes/types.ts";
import type { SessionLog } from "../pi.ts";
import { isExtensions } from "./extension-calls.ts";

export { readHeader } from "../../session/find.ts";
export { readSessionFile } from "../../session/reader.ts";

/** The private members of pi's SessionManager that saving needs. */
interface ManagerState {
  persist: boolean;
  sessionFile: string | undefined;
  fileEntries: FileEntry[];
  /** True when the entries came from the file. */
  flushed: boolean;
  _buildIndex(): void;
}

/** On the file that this process writes. */
export const fileClaim = new Claim();

/** Keyed by the list of entries, since pi starts a new list whenever it moves to another file. */
const writers = new WeakMap<FileEntry[], SessionWriter>();

function write(manager: ManagerState, saved: number, how: "save" | "rewrite"): void {
  const { persist, sessionFile, fileEntries } = manager;
  if (!persist || !sessionFile) return;
  // A subagent's file must not take the claim from the run's own.
  const claim = { takeFile: async (path: string) => isExtensions(manager) || fileClaim.takeFile(path) };
  const writer = writers.get(fileEntries) ?? new SessionWriter(sessionFile, fileEntries, saved, claim);
  writers.set(fileEntries, writer);
  writer[how]();
  manager.sessionFile = writer.path;
}

/** Called after each new entry. */
export function persistSession(manager: ManagerState): void {
  write(manager, manager.flushed ? manager.fileEntries.length - 1 : 0, "save");
}

export function rewriteSession(manager: ManagerState): void {
  write(manager, 0, "rewrite");
}

/** Gives a new session the history of another. */
export function fillSession(manager: SessionLog, entries: FileEntry[]): void {
  // Unchecked: the members are private. contract.test.ts looks for them.
  const state = manager as unknown as ManagerState;
  state.fileEntries = state.fileEntries.concat(entries.filter(({ type }) => type !== "session"));
  state._buildIndex();
  rewriteSession(state);
}
