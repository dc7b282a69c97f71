/**
 * The only writer to stdout and stderr. Both go through one queue, a piece at a time, because under `2>&1` they are
 * one pipe, and Node would let stderr overtake the rest of a half-written line.
 */
import { oneLine } from "../text.ts";
import { redact } from "./secrets.ts";

type Channel = "stdout" | "stderr";

/** With this much unread, the run waits for its reader. */
const BACKLOG_LIMIT = 1024 * 1024;
const LONGEST_NOTICE = 2000;

const rawWrite = {
  stdout: process.stdout.write.bind(process.stdout),
  stderr: process.stderr.write.bind(process.stderr),
};
const closed = new Set<Channel>();
const queue: { channel: Channel; text: string }[] = [];
const warned = new Set<string>();
let waiters: (() => void)[] = [];
let backlog = 0;
let writing = false;
let unfinishedLine = "";
let sealed = false;

function writeNext(): void {
  const piece = queue.shift();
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

function enqueue(channel: Channel, text: string): void {
  if (sealed || closed.has(channel)) return;
  backlog += text.length;
  const last = queue.at(-1);
  if (last?.channel === channel && last.text.length < BACKLOG_LIMIT) last.text += text;
  else queue.push({ channel, text });
  // A turn's events come in bursts, and each burst makes one write.
  if (!writing) setImmediate(writeNext);
  writing = true;
}

export const writeOut = (text: string): void => enqueue("stdout", text);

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
  for (const { channel, text } of queue.splice(0)) rawWrite[channel](text);
}

export function onStdoutClosed(listener: () => void): void {
  process.stdout.on("error", listener);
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
