/**
 * The only writer to stdout and stderr. Both go through one queue, a piece at a time, because under `2>&1` they are
 * one pipe, and Node would let stderr overtake the rest of a half-written line.
 */
import { fstatSync, writeFileSync } from "node:fs";
import { redact } from "../keys/secrets.ts";
import { oneLine } from "../util/text.ts";

type Channel = "stdout" | "stderr";

/** With this much unread, the run waits for its reader. */
const BACKLOG_LIMIT = 1024 * 1024;
const LAZY_WRITE = 64 * 1024;
const LONGEST_NOTICE = 2000;

/** Node's stream drops the rest of a write that a filling disk took only in part, and reports nothing. */
function writeToStdoutFile(text: string, done = (): void => {}): void {
  try {
    writeFileSync(1, text);
  } catch (error) {
    process.stdout.emit("error", error);
  }
  process.nextTick(done);
}

const rawWrite: Record<Channel, (text: string, done?: () => void) => void> = {
  stdout: fstatSync(1).isFile() ? writeToStdoutFile : process.stdout.write.bind(process.stdout),
  stderr: process.stderr.write.bind(process.stderr),
};
const closed = new Set<Channel>();
/** `rest` makes the text that follows, once there is room for it. */
const queue: { channel: Channel; text: string; rest?: Iterator<string> }[] = [];
const warned = new Set<string>();
let waiters: (() => void)[] = [];
let backlog = 0;
let writing = false;
let unfinishedLine = "";
let sealed = false;

function takeNext(): { channel: Channel; text: string } | undefined {
  const [first] = queue;
  if (!first?.rest || closed.has(first.channel)) return queue.shift();
  let text = "";
  while (text.length < LAZY_WRITE && queue[0] === first) {
    const { done, value } = first.rest.next();
    if (done) queue.shift();
    else text += value;
  }
  backlog += text.length;
  return { channel: first.channel, text };
}

function writeNext(): void {
  const piece = takeNext();
  writing = piece !== undefined;
  if (!piece) {
    for (const wake of waiters) wake();
    waiters = [];
    return;
  }
  rawWrite[piece.channel](piece.text, () => {
    backlog -= piece.text.length;
    writeNext();
  });
}

function enqueue(channel: Channel, text: string, rest?: Iterator<string>): void {
  if (sealed || closed.has(channel)) return;
  backlog += text.length;
  const last = queue.at(-1);
  if (!rest && last?.channel === channel && !last.rest && last.text.length < BACKLOG_LIMIT) last.text += text;
  else queue.push({ channel, text, rest });
  // A turn's events come in bursts, and each burst makes one write.
  if (!writing) setImmediate(writeNext);
  writing = true;
}

export const writeOut = (text: string): void => enqueue("stdout", text);

/** For a text too large to hold: each piece is made only when the reader has taken those before it. */
export const writeOutLazily = (pieces: Iterator<string>): void => enqueue("stdout", "", pieces);

/** For a terminal's progress line, which has no newline. */
export const writeProgress = (text: string): void => enqueue("stderr", text);

/** Holds back an unfinished line, which would otherwise run into the next event. */
export function writeErr(text: string): void {
  const end = text.lastIndexOf("\n") + 1;
  if (end > 0) {
    enqueue("stderr", redact(unfinishedLine + text.slice(0, end)));
    unfinishedLine = "";
  }
  unfinishedLine += text.slice(end);
}

export function endErrLine(): void {
  if (unfinishedLine) writeErr("\n");
}

export function say(message: string): void {
  endErrLine();
  writeErr(`pi-headless: ${oneLine(redact(message), LONGEST_NOTICE)}\n`);
}

/** Says each thing once. */
export function warn(message: string): void {
  if (!warned.has(message)) say(`warning: ${message}`);
  warned.add(message);
}

export const isBackedUp = (): boolean => backlog > BACKLOG_LIMIT;

export const drained = (): Promise<void> =>
  writing ? new Promise((resolve) => waiters.push(resolve)) : Promise.resolve();

/** Nothing may follow the last event and the cause. */
export function seal(): void {
  endErrLine();
  sealed = true;
}

/** For an exit that cannot wait: hands over whatever the pipes will take. */
export function flushNow(): void {
  for (let piece = takeNext(); piece; piece = takeNext()) rawWrite[piece.channel](piece.text);
}

const readerLeft = ({ code }: NodeJS.ErrnoException): boolean => code === "EPIPE" || code === "ECONNRESET";

function causeOf(error: NodeJS.ErrnoException): string {
  if (readerLeft(error)) return "stdout was closed";
  return `stdout cannot be written: ${error.code === "ENOSPC" ? "its disk is full" : error.message}`;
}

export function onStdoutClosed(listener: (cause: string) => void): void {
  process.stdout.once("error", (error) => listener(causeOf(error)));
}

/** Output can be lost after the outcome was decided, and the process must not report success then. */
function failAtExit(error: NodeJS.ErrnoException): void {
  if (readerLeft(error)) return;
  process.on("exit", () => {
    if (process.exitCode) return;
    rawWrite.stderr(`pi-headless: ${causeOf(error)}\n`);
    process.exitCode = 1;
  });
}

/** Routes what others print: extensions and pi itself to stderr, or with `"stdout"` a command's own listing. */
export function captureStreams(stdoutGoesTo: Channel = "stderr"): void {
  for (const channel of ["stdout", "stderr"] as const) {
    const forward = channel === "stdout" && stdoutGoesTo === "stdout" ? writeOut : writeErr;
    process[channel].write = (chunk: string | Uint8Array, ...rest: unknown[]): boolean => {
      forward(typeof chunk === "string" ? chunk : Buffer.from(chunk).toString());
      const callback = rest.at(-1);
      if (typeof callback === "function") process.nextTick(callback);
      return true;
    };
  }
}

for (const channel of ["stdout", "stderr"] as const) process[channel].on("error", () => closed.add(channel));
process.stdout.once("error", failAtExit);
