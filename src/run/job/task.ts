/** Tells whether a start was given the same task as the job's first one. */
import { createHash } from "node:crypto";
import { readFileSync, statSync } from "node:fs";
import type { Prompt } from "../../config/command-line.ts";

const digest = (data: string | Buffer): string => createHash("sha256").update(data).digest("base64url").slice(0, 22);

/** A pipe cannot be read again. */
const digestOfFile = (path: string): string =>
  statSync(path, { throwIfNoEntry: false })?.isFile() ? digest(readFileSync(path)) : "";

export const attachedFiles = (prompts: Prompt[]): string => (prompts[0]?.source?.files ?? []).map(digestOfFile).join();

/** Digests of what a start was given. */
export const taskOf = (prompts: Prompt[]) => ({
  /** As the model gets them, with the attached files. */
  prompts: digest(JSON.stringify(prompts.map(({ text, images }) => [text, images]))),
  /** Only what was typed or piped in, and the names of the files. */
  words: digest(JSON.stringify(prompts.map(({ text, source }) => source ?? text))),
  files: attachedFiles(prompts),
});

export type Task = ReturnType<typeof taskOf>;

/**
 * A job may well edit a file that is attached to its prompt, and the same command must still go on with it.
 * `filesAsLeft` is how the latest start left them; a start that was killed could not say.
 */
export function isSameTask(first: Task, now: Task, filesAsLeft = now.files): boolean {
  if (now.prompts === first.prompts) return true;
  return now.words === first.words && now.files !== first.files && now.files === filesAsLeft;
}
