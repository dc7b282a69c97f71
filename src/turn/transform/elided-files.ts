/** The files that hold what a cut took out of the request. */
import { readFileSync, statSync } from "node:fs";
import type { Edit, Locate } from "../../context/elide.ts";
import type { Part } from "../../context/parts.ts";
import { writeScratchFile } from "../../keys/files.ts";
import { scratchPath } from "../../output/scratch.ts";
import { warn } from "../../output/streams.ts";
import type { AgentMessage } from "../../shapes/types.ts";
import { messageOf } from "../../util/errors.ts";

const bytesOf = ({ kind, text }: Part): Buffer => Buffer.from(text, kind === "images" ? "base64" : "utf8");

/** Whether the file that an earlier run wrote for a part is still there, unchanged. */
export function holdsPart(path: string, part: Part): boolean {
  const bytes = bytesOf(part);
  try {
    const file = statSync(path);
    return file.isFile() && file.size === bytes.length && readFileSync(path).equals(bytes);
  } catch {
    return false;
  }
}

export class ElidedFiles {
  private readonly numbers = new WeakMap<AgentMessage, number>();
  private count = 0;

  readonly locate: Locate = (source, { kind, index, mimeType }) => {
    if (kind === "thinking") return undefined;
    const number = this.numbers.get(source) ?? ++this.count;
    this.numbers.set(source, number);
    return scratchPath(`${number}${index > 0 ? `-${index}` : ""}.${mimeType?.replace(/^.*\W/, "") ?? "txt"}`);
  };

  /** Writes the files that the edits' markers name. */
  store(edits: Edit[]): void {
    try {
      for (const { source, removed } of edits) {
        for (const part of removed) {
          const path = this.locate(source, part);
          if (path) writeScratchFile(path, bytesOf(part));
        }
      }
    } catch (error) {
      warn(`the model cannot reread pruned text, which could not be saved: ${messageOf(error)}; check TMPDIR`);
    }
  }
}
