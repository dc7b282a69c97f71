import { randomUUID } from "node:crypto";
import { appendFileSync, mkdirSync, readFileSync, renameSync, statSync, truncateSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { entryLine } from "../keys/placeholders.ts";
import { warn } from "../output/streams.ts";
import { JOB_ENTRY } from "../shapes/events.ts";
import type { FileEntry, SessionHeader } from "../shapes/types.ts";
import { messageOf } from "../util/errors.ts";
import type { Claim } from "./claim.ts";
import { fileNameOf } from "./find.ts";
import { parseEntry, sizeWhenRead } from "./reader.ts";

const sizeOf = (path: string): number => statSync(path, { throwIfNoEntry: false })?.size ?? 0;

const isJobState = (entry: FileEntry): boolean => entry.type === "custom" && entry.customType === JOB_ENTRY;

const isWorthAFile = (entry: FileEntry): boolean =>
  isJobState(entry) || entry.type === "message" || entry.type === "custom_message";

const failures = new Map<string, string>();

/** Why the latest save to this file failed, if it did. */
export const whyUnsaved = (path: string): string | undefined => failures.get(path);

/** A new entry must start on a line of its own. Half an entry, left by a kill, moves to a file beside the session. */
function endLastLine(path: string): void {
  const bytes = readFileSync(path);
  const start = bytes.lastIndexOf("\n") + 1;
  const tail = bytes.subarray(start);
  if (tail.length === 0) return;
  if (parseEntry(tail.toString().trim())) {
    appendFileSync(path, "\n");
    return;
  }
  appendFileSync(`${path}.torn`, Buffer.concat([tail, Buffer.from("\n")]));
  truncateSync(path, start);
}

/** Keeps a file in step with a growing list of entries. A failure is a warning, and the next save catches up. */
export class SessionWriter {
  private endsCleanly = false;
  /** The file's size as we left it. Unknown after a write that failed, perhaps halfway. */
  private size: number | undefined;
  private header: SessionHeader;

  constructor(
    public path: string,
    private readonly entries: FileEntry[],
    private saved: number,
    private readonly claim: Pick<Claim, "takeFile">,
  ) {
    this.header = entries[0] as SessionHeader;
    this.size = sizeWhenRead(entries) || undefined;
  }

  save(): void {
    this.attempt((size) => {
      // The model may have deleted or emptied the file, and appending would then make one without a header.
      if (this.saved > 0 && size > 0) this.append();
      // A run that never got a prompt leaves no file for --continue to pick.
      else if (this.entries.some(isWorthAFile)) this.writeAll();
    });
  }

  rewrite(): void {
    this.attempt(() => this.writeAll());
  }

  private append(): void {
    if (!this.endsCleanly) {
      void this.claim.takeFile(this.path);
      endLastLine(this.path);
    }
    for (const entry of this.entries.slice(this.saved)) {
      appendFileSync(this.path, entryLine(entry, this.entries[0]));
      this.saved++;
    }
  }

  /** Through a rename, so that a kill leaves the old file or the new one. */
  private writeAll(): void {
    const draft = `${this.path}.draft`;
    mkdirSync(dirname(this.path), { recursive: true });
    void this.claim.takeFile(this.path);
    writeFileSync(draft, entryLine(this.header));
    for (const entry of this.entries.slice(1)) appendFileSync(draft, entryLine(entry, this.entries[0]));
    renameSync(draft, this.path);
    this.saved = this.entries.length;
  }

  /** Two histories in one file would hide one of them from every later run. */
  private moveToCopy(): void {
    const parentSession = this.path;
    // A job's next start looks for it by its id.
    const id = this.entries.some(isJobState) ? this.header.id : randomUUID();
    this.header = { ...this.header, id, timestamp: new Date().toISOString(), parentSession };
    this.path = join(dirname(parentSession), fileNameOf(this.header));
    this.saved = 0;
    warn(`something else has written to the session ${parentSession}, so this run goes on in a copy, ${this.path}`);
  }

  private attempt(write: (size: number) => void): void {
    try {
      const size = sizeOf(this.path);
      if (size > 0 && size !== (this.size ?? size)) this.moveToCopy();
      write(size);
      this.size = sizeOf(this.path);
      this.endsCleanly = true;
      failures.delete(this.path);
    } catch (error) {
      this.size = undefined;
      this.endsCleanly = false;
      failures.set(this.path, messageOf(error));
      const advice = "The run goes on, and saves it if that becomes possible; --session-dir names another folder";
      warn(`the session cannot be written to ${this.path}: ${messageOf(error)}. ${advice}`);
    }
  }
}
