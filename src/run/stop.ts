import { setMaxListeners } from "node:events";
import { sourceStack } from "../output/stack.ts";
import { onStdoutClosed, say, writeErr } from "../output/streams.ts";
import { toTimerMs } from "../util/async.ts";
import { messageOf } from "../util/errors.ts";
import { crashed, type Ending } from "./ending.ts";
import { isOwnError } from "./own-error.ts";

/** After a stop, when each thing is no longer waited for. The last leaves time to exit within 2 s. */
const GRACE_MS = { extensions: 500, settling: 800, shutdown: 1200, reader: 1600 };

type Stage = keyof typeof GRACE_MS;

/** A request to end the run before the model has. The first one decides the outcome. */
export class Stop {
  ending: Ending | undefined;
  private readonly controller = new AbortController();
  private readonly stages = new Map(Object.keys(GRACE_MS).map((stage) => [stage, new AbortController()]));

  constructor() {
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
    // After ctx.abort() nothing is hurried. A slow reader of stdout is left behind only for a signal or the deadline.
    if (ending.reason !== "extension_abort") {
      for (const [stage, ms] of Object.entries(GRACE_MS)) {
        if (stage === "reader" && ending.reason !== "signal" && ending.reason !== "deadline") continue;
        setTimeout(() => this.stages.get(stage)?.abort(), ms);
      }
    }
    this.controller.abort();
  }
}

export const deadlineReached = (seconds: number): Ending => ({
  reason: "deadline",
  cause: `the deadline of ${seconds} s was reached`,
});

/** Everything outside the conversation that can end a run. */
export function watchProcess(stop: Stop, deadlineSeconds: number, hasExtensions: () => boolean): void {
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"] as const) {
    process.on(signal, () => stop.request({ reason: "signal", cause: `stopped by ${signal}`, signal }));
  }
  if (deadlineSeconds > 0) {
    const ending = deadlineReached(deadlineSeconds);
    setTimeout(() => stop.request(ending), toTimerMs(Math.max(0, deadlineSeconds - process.uptime())));
  }
  onStdoutClosed((cause) => stop.request({ reason: "stdout_closed", cause, signal: "SIGPIPE" }));
  process.on("beforeExit", () =>
    stop.request({
      reason: "internal_error",
      cause: "an extension's handler or tool waits for something that can never happen",
    }),
  );
  process.on("uncaughtException", (error) => {
    const stack = sourceStack(error);
    if (isOwnError(error, stack, hasExtensions())) return stop.request(crashed(error));
    say(`the run goes on after an error that nothing handled, most likely an extension's: ${messageOf(error)}`);
    writeErr(`${stack}\n`);
  });
}
