import type { CommandLine } from "../config/command-line.ts";
import { warn } from "../output/streams.ts";
import { Transcript } from "../output/transcript.ts";
import type { Beliefs } from "../server/beliefs.ts";
import type { Api, Model } from "../shapes/types.ts";
import { Meter } from "./meter.ts";
import type { Replay } from "./replay/replay.ts";
import type { Rollout } from "./rollout.ts";
import { Stop } from "./stop.ts";

export interface RunState extends ReturnType<typeof newRunState> {
  /** Words of ours that end the system prompt. */
  systemNote?: string;
  /** An extension's own session, which it may abort and go on with. */
  isChild?: boolean;
  replay?: Replay;
  rollout?: Rollout;
}

/** What all sessions of a run share. Without a transcript, its events are counted and not printed. */
export function newRunState(commandLine: CommandLine, transcript = new Transcript(false, "none")) {
  const { options } = commandLine;
  const stop = new Stop(options.shutdownTimeout);
  const meter = new Meter(options, transcript.totals, stop);
  /** By model and server. */
  const beliefs = new Map<string, Beliefs>();
  /** The models that have answered, by the beliefs about them. */
  const answered = new Map<Beliefs, Model<Api>>();
  return { commandLine, options, stop, transcript, emit: transcript.emit, meter, beliefs, answered };
}

export function warnIfWindowAssumed({ provider, id }: Model<Api>, { window }: Beliefs): void {
  const { source, value } = window.working;
  if (source !== "fallback") return;
  warn(
    `nothing states the context window of ${provider}/${id}, so ${value} tokens are assumed; ` +
      'give --context-window, or "contextWindow" in models.json',
  );
}
