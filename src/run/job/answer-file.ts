import {
  accessSync,
  constants,
  existsSync,
  lstatSync,
  mkdirSync,
  readlinkSync,
  realpathSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { dirname, resolve } from "node:path";
import { messageOf, UsageError } from "../../util/errors.ts";

/** Unlike `realpath`, also for a link whose file has been set aside. */
const behindLinks = (path: string): string =>
  lstatSync(path, { throwIfNoEntry: false })?.isSymbolicLink()
    ? behindLinks(resolve(realpathSync(dirname(path)), readlinkSync(path)))
    : path;

/** The file of --output-last-message. A reader finds this job's whole answer, or no file. */
export class AnswerFile {
  readonly path: string;

  /** Refuses now what would fail at the end, after the work has been paid for. */
  constructor(private readonly given: string) {
    this.path = resolve(given);
    try {
      const stats = statSync(this.path, { throwIfNoEntry: false });
      const isSpecial = /^\/(dev\/(std|fd\/)|proc\/)/.test(this.path) || given.endsWith("/");
      if (isSpecial || stats?.isFile() === false) throw new Error("it must be a regular file");
      // A link keeps pointing at the answer.
      this.path = behindLinks(this.path);
      mkdirSync(dirname(this.path), { recursive: true });
      accessSync(dirname(this.path), constants.W_OK);
    } catch (error) {
      throw this.refusal(error);
    }
  }

  /** Moves an earlier answer to FILE.previous, where it cannot be taken for this job's. */
  setAside(): void {
    try {
      if (existsSync(this.path)) renameSync(this.path, this.previous);
    } catch (error) {
      throw this.refusal(error);
    }
  }

  write(text: string): void {
    const draft = `${this.path}.${process.pid}.draft`;
    const replaced = [this.path, this.previous].find(existsSync);
    // The model may have cleaned up in the meantime.
    mkdirSync(dirname(this.path), { recursive: true });
    try {
      writeFileSync(draft, text, { mode: replaced ? statSync(replaced).mode : undefined, flush: true });
      renameSync(draft, this.path);
    } finally {
      rmSync(draft, { force: true });
    }
  }

  private get previous(): string {
    return `${this.path}.previous`;
  }

  private refusal(error: unknown): UsageError {
    return new UsageError(`--output-last-message ${this.given} cannot be written: ${messageOf(error)}`);
  }
}
