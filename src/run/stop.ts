import { setMaxListeners } from "node:events";
import { sourceStack } from "../output/stack.ts";
import { onStdoutClosed, say, writeErr } from "../output/streams.ts";
import type { EndReason } from "../shapes/events.ts";
import { MAX_TIMER_MS, toTimerMs } from "../util/async.ts";
import { messageOf } from "../util/errors.ts";
import { crashed, type Ending } from "./ending.ts";

/** After an urgent stop, when each thing is no longer waited for. The last leaves time to exit within 2 s. */
const GRACE_MS = { extensions: 500, settling: 800, shutdown: 1200, reader: 1600 };

type Stage = keyof typeof GRACE_MS;

const URGENT: EndReason[] = ["signal", "deadline", "internal_error"];

/** A request to end the run before the model has. The first one decides the outcome. */
export class Stop {
  ending: Ending | undefined;
  private readonly controller = new AbortController();
  private readonly stages = new Map(Object.keys(GRACE_MS).map((stage) => [stage, new AbortController()]));

  constructor(private readonly shutdownSeconds: number) {
    setMaxListeners(0, this.signal, ...[...this.stages.values()].map(({ signal }) => signal));
  }

  get signal(): AbortSignal {
    return this.controller.signal;
  }

  /** Aborts when the time for `stage` is up. */
  timeUp(stage: Stage): AbortSignal {
    return (this.stages.get(stage) as AbortController).signal;
  }

  request(ending: Ending): void {
    this.ending ??= ending;
    const { reason } = ending;
    if (URGENT.includes(reason)) {
      for (const [stage, ms] of Object.entries(GRACE_MS)) {
        // A crash's account is worth a slow reader's time.
        if (stage !== "reader" || reason !== "internal_error") this.endStage(stage, ms);
      }
    } else if (reason !== "extension_abort" && this.shutdownSeconds > 0) {
      // The last turn's handlers may be saving the work. One that can never end is noticed as the process goes idle.
      const patienceMs = toTimerMs(this.shutdownSeconds);
      for (const stage of ["extensions", "settling"] as const)
        this.endStage(stage, patienceMs + GRACE_MS[stage]).unref();
    }
    this.controller.abort();
  }

  reachDeadline(seconds: number): void {
    this.request({ reason: "deadline", cause: `the deadline of ${seconds} s was reached` });
  }

  /** `left` is less than the deadline by the time that has passed, in this start and in a job's earlier ones. */
  atDeadline(seconds: number, left: number): NodeJS.Timeout {
    return setTimeout(() => this.reachDeadline(seconds), toTimerMs(Math.max(0, left)));
  }

  private endStage(stage: string, afterMs: number): NodeJS.Timeout {
    return setTimeout(() => this.stages.get(stage)?.abort(), Math.min(afterMs, MAX_TIMER_MS));
  }
}

/** Everything outside the conversation that can end a run. */
export function watchProcess(stop: Stop, deadlineSeconds: number, hasExtensions: () => boolean): void {
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"] as const) {
    process.on(signal, () => stop.request({ reason: "signal", cause: `stopped by ${signal}`, signal }));
  }
  if (deadlineSeconds > 0) stop.atDeadline(deadlineSeconds, deadlineSeconds - process.uptime());
  onStdoutClosed((cause) => stop.request({ reason: "stdout_closed", cause, signal: "SIGPIPE" }));
  const stuck = "an extension's handler or tool waits for something that can never happen";
  process.on("beforeExit", () => stop.request({ reason: "internal_error", cause: stuck }));
  process.on("uncaughtException", (error) => {
    const stack = sourceStack(error);
    if (isOwnError(error, stack, hasExtensions())) return stop.request(crashed(error));
    say(`the run goes on after an error that nothing handled, most likely an extension's: ${messageOf(error)}`);
    writeErr(`${stack}\n`);
  });
}

const NODES_OWN = /\(?(node:|<anonymous>|native|index \d+)[^ ]*\)?$/;
const OUR_SOURCE = /[ (](src|bin)\/[\w/-]+\.ts:\d+/;
const BUNDLED = /[ (]((src|bin|node_modules)\/|pi-headless:)/;

/**
 * Tells whose an exception is that nothing caught, from its stack as `sourceStack` writes it.
 * A frame from a file outside the bundle makes it someone else's. With extensions loaded, so does an error from pi or
 * from Node, since an extension may have left one of their promises unawaited.
 */
export function isOwnError(error: unknown, stack: string, hasExtensions: boolean): boolean {
  const frames = stack.split("\n").filter((line) => /^\s+at /.test(line) && !NODES_OWN.test(line));
  if (!frames.every((frame) => BUNDLED.test(frame))) return false;
  // An extension's fetch passes through ours, and its network errors have a cause.
  const isNetworkError = error instanceof Error && error.cause !== undefined;
  return !hasExtensions || (OUR_SOURCE.test(frames[0] ?? "") && !isNetworkError);
}
