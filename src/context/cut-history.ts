/** The history as the model sees it: the task in front, and every cut so far, frozen. The session is never changed. */

import { hasFailed } from "../shapes/replies.ts";
import type { AgentMessage, AssistantMessage } from "../shapes/types.ts";
import { Memo } from "../util/memo.ts";
import { PrefixMemo } from "../util/prefix.ts";
import type { Edit } from "./elide.ts";
import type { Item } from "./plan.ts";
import { withoutImages, withoutThinking } from "./repairs.ts";
import { withoutTask } from "./summary-text.ts";

export interface UncutHistory {
  messages: AgentMessage[];
  currentPrompt: AgentMessage | undefined;
  /** Every user message of the session, also those that a compaction replaced. */
  allPrompts(): AgentMessage[];
}

/** One step in what the model sees. Made again in order, the steps give a resumed run the same requests. */
export type CutStep =
  | { kind: "edits"; edits: Edit[] }
  | { kind: "no-thinking" | "no-images"; sources: AgentMessage[] }
  | { kind: "thinking-again" }
  /** The prompts that go before the summary, by their place among all prompts. */
  | { kind: "carried"; positions: number[] };

/** The prompts that go before a summary, and the first and the current one, which are never cut. */
type Front = Record<"prompts" | "task", AgentMessage[]>;

const isPrompt = ({ role }: AgentMessage): boolean => role === "user";

/** Providers leave out failed replies, and refuse a result whose call is gone. */
function sendable(messages: AgentMessage[]): AgentMessage[] {
  let reply: AssistantMessage | undefined;
  return messages.filter((message) => {
    if (message.role === "toolResult") return reply !== undefined;
    if (message.role !== "assistant") return true;
    reply = hasFailed(message) ? undefined : message;
    return reply !== undefined;
  });
}

export class CutHistory {
  onChange: (change: CutStep) => void = () => {};
  private readonly edits = new WeakMap<AgentMessage, Edit>();
  /** By source: messages that go without their images, or their thinking. */
  private readonly marked = { "no-images": new WeakSet<AgentMessage>(), "no-thinking": new WeakSet<AgentMessage>() };
  private readonly repaired = new Memo<AgentMessage>();
  private readonly noted = new Memo<AgentMessage>();
  private readonly known = new PrefixMemo<AgentMessage, Item>();
  private task: AgentMessage[] = [];
  private carried: { summary: AgentMessage; positions: number[] } | undefined;
  private readonly front = new Memo<Front>();

  /** Earlier prompts are carried past a compaction, newest first, while `fits` says so. */
  items(history: UncutHistory, fits: (prompts: AgentMessage[]) => boolean): Item[] {
    const messages = sendable(history.messages);
    const { prompts, task } = this.frontOf(history, fits);
    const carried = prompts.length + (messages[0]?.role === "compactionSummary" ? 1 : 0);
    if (task[0] !== this.task[0] || task[1] !== this.task[1]) this.known.forget();
    this.task = task;
    const sources = prompts.concat(messages);
    return this.known.map(sources, (source, index) => {
      const edit = this.edits.get(source);
      const cutStatus = index < carried ? "carried" : edit && !edit.clipped ? "stubbed" : "live";
      const note = this.noteFor(sources, index);
      return {
        source,
        shown: this.withNote(this.repair(source, edit?.shown ?? source), note),
        note,
        status: task.includes(source) ? "task" : cutStatus,
      };
    });
  }

  apply(edits: Edit[]): void {
    this.change({ kind: "edits", edits });
  }

  /** Makes a change of an earlier run again. `messages` are those since the latest compaction. */
  redo(step: CutStep, [summary]: AgentMessage[] = []): void {
    if (step.kind === "edits") for (const edit of step.edits) this.edits.set(edit.source, edit);
    else if (step.kind === "thinking-again") this.marked["no-thinking"] = new WeakSet();
    else if (step.kind === "carried") this.carried = summary && { summary, positions: step.positions };
    else for (const source of step.sources) this.marked[step.kind].add(source);
    this.known.forget();
  }

  /** Returns how many messages lose their thinking. */
  dropThinking(messages: AgentMessage[]): number {
    const sources = messages.filter((source) => withoutThinking(source) !== source);
    return this.mark("no-thinking", sources);
  }

  /** Returns how many messages lose their images. */
  dropImages(items: Item[]): number {
    const sources = items.flatMap(({ shown, source }) => (withoutImages(shown) === shown ? [] : source));
    return this.mark("no-images", sources);
  }

  /** False where none of the items had lost its thinking. */
  restoreThinking(items: Item[]): boolean {
    const hadLost = items.some(({ source }) => this.marked["no-thinking"].has(source));
    if (hadLost) this.change({ kind: "thinking-again" });
    return hadLost;
  }

  private change(step: CutStep): void {
    this.redo(step);
    this.onChange(step);
  }

  private mark(kind: "no-thinking" | "no-images", sources: AgentMessage[]): number {
    const fresh = sources.filter((source) => !this.marked[kind].has(source));
    if (fresh.length > 0) this.change({ kind, sources: fresh });
    return fresh.length;
  }

  /** What a result says about the arguments that were taken out of its call. */
  private noteFor(sources: AgentMessage[], index: number): string | undefined {
    const result = sources[index];
    if (result?.role !== "toolResult") return undefined;
    let replyAt = index;
    while (replyAt > 0 && sources[replyAt]?.role !== "assistant") replyAt--;
    const removed = this.edits.get(sources[replyAt] as AgentMessage)?.removed ?? [];
    const notes = removed.flatMap(({ argument, note }) => (argument?.callId === result.toolCallId && note) || []);
    return notes.join("\n") || undefined;
  }

  private withNote(result: AgentMessage, note: string | undefined): AgentMessage {
    if (note === undefined || result.role !== "toolResult") return result;
    const make = (): AgentMessage => ({ ...result, content: [...result.content, { type: "text", text: note }] });
    return this.noted.of([note], make, result);
  }

  private repair(source: AgentMessage, shown: AgentMessage): AgentMessage {
    const isMarked = this.marked["no-images"].has(source) || this.marked["no-thinking"].has(source);
    return isMarked || source.role === "compactionSummary" ? this.repaired.of([], () => repairOf(shown), shown) : shown;
  }

  /** The prompts that go before a summary are chosen once for each summary, so the prefix holds. */
  private frontOf(history: UncutHistory, fits: (prompts: AgentMessage[]) => boolean): Front {
    const { messages, currentPrompt: current } = history;
    const taskIn = (prompts: AgentMessage[]): AgentMessage[] =>
      [prompts[0], current ?? prompts.at(-1)].flatMap((prompt) => prompt ?? []);
    const [summary] = messages;
    if (summary?.role !== "compactionSummary") return { prompts: [], task: taskIn(messages.filter(isPrompt)) };
    return this.front.of([summary, current, this.carried], () => {
      const all = history.allPrompts();
      const task = taskIn(all);
      if (this.carried?.summary !== summary) {
        this.carried = { summary, positions: promptsToCarry(all, task, messages, fits) };
        this.onChange({ kind: "carried", positions: this.carried.positions });
      }
      return { prompts: this.carried.positions.flatMap((position) => all[position] ?? []), task };
    });
  }
}

function promptsToCarry(
  all: AgentMessage[],
  task: AgentMessage[],
  messages: AgentMessage[],
  fits: (prompts: AgentMessage[]) => boolean,
): number[] {
  const present = new Set(messages);
  const between: AgentMessage[] = [];
  for (const prompt of all.toReversed()) {
    if (!present.has(prompt) && !task.includes(prompt) && fits([...between, prompt])) between.push(prompt);
  }
  const carried = [...task.filter((prompt) => !present.has(prompt)), ...between];
  return all.flatMap((prompt, position) => (carried.includes(prompt) ? position : []));
}

function repairOf(message: AgentMessage): AgentMessage {
  if (message.role === "compactionSummary") return { ...message, summary: withoutTask(message.summary) };
  return message.role === "assistant" ? withoutThinking(message) : withoutImages(message);
}
