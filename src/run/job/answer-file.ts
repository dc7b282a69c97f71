import { accessSync, constants, mkdirSync, realpathSync, renameSync, rmSync, statSync, writeFileSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { messageOf, UsageError } from "../../util/errors.ts";

/** The file of --output-last-message. A reader finds what was there before, or the whole answer. */
export class AnswerFile {
  readonly path: string;

  /** Refuses now what would fail at the end, after the work has been paid for. */
  constructor(given: string) {
    this.path = resolve(given);
    try {
      const stats = statSync(this.path, { throwIfNoEntry: false });
      const isSpecial = /^\/(dev\/(std|fd\/)|proc\/)/.test(this.path) || given.endsWith("/");
      if (isSpecial || stats?.isFile() === false) throw new Error("it must be a regular file");
      // A link keeps pointing at the answer.
      if (stats) this.path = realpathSync(this.path);
      mkdirSync(dirname(this.path), { recursive: true });
      accessSync(dirname(this.path), constants.W_OK);
    } catch (error) {
      throw new UsageError(`--output-last-message ${given} cannot be written: ${messageOf(error)}`);
    }
  }

  write(text: string): void {
    const draft = `${this.path}.${process.pid}.draft`;
    // The model may have cleaned up in the meantime.
    mkdirSync(dirname(this.path), { recursive: true });
    try {
      writeFileSync(draft, text, { mode: statSync(this.path, { throwIfNoEntry: false })?.mode, flush: true });
      renameSync(draft, this.path);
    } finally {
      rmSync(draft, { force: true });
    }
  }
}
