/** Tells a model that repeats itself to no effect that it does, and ends the run if the user set a limit on that. */
import { stringify } from "safe-stable-stringify";
import type { Options } from "../config/options.ts";
import type { Emit, RunEvent } from "../shapes/events.ts";
import { NOT_RUN } from "./guarded-calls.ts";
import { hasBackgroundProcess } from "./processes.ts";

/** The calls since the last new one are `times` rounds of a cycle of `length` calls. */
export interface Repetition {
  times: number;
  length: number;
}

const LONGEST_CYCLE = 8;

/** Finds one call, or a short cycle of calls, repeated back to back. Calls are the same if their keys are. */
export class Repeats {
  /** The newest first. */
  private recent: string[] = [];
  /** At index `n`: how many calls in a row were the same as the one `n + 1` before. */
  private matches: number[] = [];

  /** The repetition of which this call ends a round, if any. */
  add(key: string): Repetition | undefined {
    this.matches = this.recent.map((earlier, index) => (earlier === key ? (this.matches[index] ?? 0) + 1 : 0));
    this.recent = [key, ...this.recent.slice(0, LONGEST_CYCLE - 1)];
    let most: Repetition | undefined;
    for (const [index, matched] of this.matches.entries()) {
      const length = index + 1;
      const times = matched / length + 1;
      if (Number.isInteger(times) && times > (most?.times ?? 1)) most = { times, length };
    }
    return most;
  }
}

type CallEnd = Extract<RunEvent, { type: "tool_execution_end" }>;

interface Call {
  id: string;
  args: unknown;
  startedAt: number;
  end?: CallEnd;
  /** It took so long that it may be a wait for something else. */
  slow?: boolean;
}

const FIRST_NOTE_AT = 10;
const SLOW_CALL_MS = 1000;
const ADVICE = "Try another way, or finish and say what is in your way.";

/** The complaint about a call that never ran, without the arguments that pi quotes after it. */
const REFUSAL = new RegExp(`^${NOT_RUN}[^.]*|^Tool .* not found$|^Validation failed for tool.*(\\n +- .*)*`);
/** Each long output is saved under a new name, which does not make it another output. */
const LOG_NUMBER = /(\/pi-\w{6}\/[\w-]+-)\d+\.log/g;

const isNoteDue = (times: number): boolean =>
  times >= FIRST_NOTE_AT && Number.isInteger(Math.log2(times / FIRST_NOTE_AT));

/** Refused calls are the same if their refusals are: a cut-off call breaks off somewhere else each time. */
function keyOf(args: unknown, { toolName, result, isError }: CallEnd): string {
  const refusal = isError ? REFUSAL.exec(result.content?.[0]?.text ?? "")?.[0] : undefined;
  if (refusal) return `${toolName}\n${refusal}`;
  return stringify([toolName, args, isError, result.content]).replace(LOG_NUMBER, "$1");
}

const describe = ({ times, length }: Repetition): string =>
  length === 1
    ? `the same call ${times} times in a row, with the same result`
    : `the same ${length} calls ${times} times in a row, with the same results`;

export class LoopGuard {
  private repeats = new Repeats();
  /** Those of the latest reply that have started. */
  private calls: Call[] = [];
  private unfinished = 0;

  constructor(
    private readonly options: Pick<Options, "maxNudges" | "maxRepeats">,
    private readonly emit: Emit,
    private readonly onLimit: (cause: string) => void,
  ) {}

  /** Must see each of the loop's events before anything else does, since it adds its note to a result in place. */
  observe(event: RunEvent): void {
    if (this.options.maxNudges === 0 && this.options.maxRepeats === 0) return;
    if (event.type === "message_end" && event.message.role === "user") this.repeats = new Repeats();
    else if (event.type === "message_end" && event.message.role === "assistant") {
      this.calls = [];
      this.unfinished = event.message.content.filter(({ type }) => type === "toolCall").length;
    } else if (event.type === "tool_execution_start") {
      this.calls.push({ id: event.toolCallId, args: event.args, startedAt: performance.now() });
    } else if (event.type === "tool_execution_end") {
      const call = this.calls.find(({ id, end }) => id === event.toolCallId && !end);
      if (call) Object.assign(call, { end: event, slow: performance.now() - call.startedAt > SLOW_CALL_MS });
      // Calls of one reply end in any order, so they are counted together, in the model's order.
      if (--this.unfinished === 0) this.judge(event);
    }
  }

  private judge(last: CallEnd): void {
    const found = this.calls.flatMap((call) => this.count(call) ?? []);
    const due = this.options.maxNudges > 0 ? found.findLast(({ times }) => isNoteDue(times)) : undefined;
    if (due) {
      const text = `\n\n[You have made ${describe(due)}. ${ADVICE}]`;
      last.result.content = [...(last.result.content ?? []), { type: "text", text }];
      const message = `told the model that it made ${describe(due)}`;
      this.emit({ type: "intervention", kind: "loop", toolName: last.toolName, repeats: due.times, message });
    }
    const overLimit = found.find(({ times }) => this.isOverLimit(times));
    if (overLimit) this.onLimit(`the model made ${describe(overLimit)}`);
  }

  private count({ args, end, slow }: Call): Repetition | undefined {
    const repetition = end && this.repeats.add(keyOf(args, end));
    const times = repetition?.times ?? 1;
    // Beside a background process, repeating may be polling. Looking for one is dear, so it is done only as a
    // repetition begins, and before acting on it.
    const matters = times === 2 || isNoteDue(times) || this.isOverLimit(times);
    if (!slow && !(matters && hasBackgroundProcess())) return repetition;
    this.repeats = new Repeats();
    return undefined;
  }

  private isOverLimit(times: number): boolean {
    const { maxRepeats } = this.options;
    return maxRepeats > 0 && times >= Math.max(2, maxRepeats);
  }
}
